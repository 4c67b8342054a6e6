#include "inlay/opr/resize.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "any_layout.h"

namespace inlay::test {
namespace {

using opr::Resize;
using Mode = Resize::Mode;
using enum Resize::Coordinates;

class Resizing : public KernelTest {
 protected:
  testing::AssertionResult resizes(const std::vector<float>& row, const Resize::Param& param,
                                   const std::vector<float>& expected, SymbolVar roi = {}) {
    const SymbolVar resized =
        Resize::make(constant({row.size()}, row), {.sizes = integers({expected.size()}), .roi = roi}, param);
    return agrees(in_any_layout(resized), tensor_of({expected.size()}, expected), 1e-6);
  }
};

TEST_F(Resizing, RepeatsNearestPixels) {
  const HostTensorND x = numbered({2, 19, 3, 5}, dtype::Uint8());
  const Resize::Param param{.coordinates = kAsymmetric, .rounding = Resize::Rounding::kFloor};
  const SymbolVar y = Resize::make(constant(x), {.scales = constant({4}, {1, 1, 2, 3})}, param);
  EXPECT_TRUE(agrees(in_any_layout(y), tabulate({2, 19, 6, 15}, x.dtype(), [&](const Index& i) {
                       return element(x, {i[0], i[1], i[2] / 2, i[3] / 3});
                     })));
}

TEST_F(Resizing, DoublesLinesOfAnyLength) {
  for (const size_t length : {1, 4, 7, 1030}) {
    const HostTensorND x = numbered({2, length}, dtype::Float32());
    const SymbolVar y = Resize::make(constant(x), {.scales = constant({2}, {2, 2})}, {});
    EXPECT_TRUE(agrees(in_any_layout(y), tabulate({4, 2 * length}, x.dtype(), [&](const Index& i) {
                         return element(x, {i[0] / 2, i[1] / 2});
                       })));
  }
}

TEST_F(Resizing, RepeatsEachSampleManyTimes) {
  const HostTensorND x = numbered({3, 5}, dtype::Float32());
  for (const int64_t factor : {23, 24, 25, 300}) {
    const SymbolVar y = Resize::make(constant(x), {.sizes = integers({6, 5 * factor})}, {});
    EXPECT_TRUE(agrees(in_any_layout(y), tabulate(y.shape(), x.dtype(), [&](const Index& i) {
                         return element(x, {i[0] / 2, i[1] / factor});
                       })));
  }
}

TEST_F(Resizing, InterpolatesARampExactly) {
  const auto ramp = [](double channel, double row, double column) { return channel - 2 * row + 3 * column; };
  const auto source = [](int64_t position, double from, double to) {
    return std::clamp((static_cast<double>(position) + 0.5) * from / to - 0.5, 0.0, from - 1);
  };
  for (const DType dtype : {DType(dtype::Float32()), DType(dtype::Float64())}) {
    const auto x = tabulate({1, 21, 7, 9}, dtype, [&](const Index& i) { return ramp(i[1], i[2], i[3]); });
    const auto expected = tabulate({1, 21, 17, 40}, dtype, [&](const Index& i) {
      return ramp(i[1], source(i[2], 7, 17), source(i[3], 9, 40));
    });
    const SymbolVar y =
        Resize::make(constant(x), {.sizes = integers({40, 17})}, {.mode = Mode::LINEAR, .axes = {-1, 2}});
    EXPECT_TRUE(agrees(in_any_layout(y), expected, 3e-6));
  }
}

// One axis by a triangle, which widens as the axis shrinks.
HostTensorND resize_plainly(const HostTensorND& x, size_t axis, size_t extent) {
  TensorShape shape = x.shape();
  const auto before = static_cast<int64_t>(std::exchange(shape[axis], extent));
  const double spacing = static_cast<double>(before) / static_cast<double>(extent);
  const double reach = std::max(spacing, 1.0);
  return tabulate(shape, dtype::Float64(), [&](Index i) {
    const double center = (static_cast<double>(i[axis]) + 0.5) * spacing - 0.5;
    double sum = 0;
    double weights = 0;
    for (int64_t tap = std::lround(center - reach); tap <= std::lround(center + reach); ++tap) {
      const double weight = std::max(1 - std::abs(static_cast<double>(tap) - center) / reach, 0.0);
      i[axis] = std::clamp<int64_t>(tap, 0, before - 1);
      sum += weight * element(x, i);
      weights += weight;
    }
    return sum / weights;
  });
}

TEST_F(Resizing, CutsLongLinesManyChannelsAndManyTapsIntoPieces) {
  const std::pair<Index, TensorShape> cases[] = {{{1, 2, 3, 190}, {1, 2, 5, 530}},
                                                 {{1, 70, 2, 75}, {1, 70, 3, 70}},
                                                 {{2, 9, 1, 120}, {2, 9, 1, 2}},
                                                 {{1, 9, 2, 900}, {1, 9, 1, 3}},
                                                 {{1, 3, 2, 4, 5}, {1, 3, 5, 3, 9}}};
  for (const auto& [before, after] : cases) {
    const HostTensorND x = noise(before, 1);
    HostTensorND exact = x;
    for (size_t axis = 2; axis < after.ndim; ++axis) exact = resize_plainly(exact, axis, after[axis]);
    const SymbolVar y =
        Resize::make(constant(x), {.sizes = integers(Dims(after.shape, after.shape + after.ndim))},
                     {.mode = Mode::LINEAR, .antialias = true});
    EXPECT_TRUE(agrees(in_any_layout(y),
                       tabulate(after, {}, [&](const Index& i) { return element(exact, i); }), 1e-6));
  }
}

TEST_F(Resizing, PicksFromLinesLongerThanATable) {
  const HostTensorND x = numbered({2, 9000}, dtype::Int64());
  const Resize::Param param{.coordinates = kAsymmetric, .rounding = Resize::Rounding::kFloor};
  const SymbolVar y = Resize::make(constant(x), {.sizes = integers({2, 300})}, param);
  EXPECT_TRUE(agrees(in_any_layout(y), tabulate({2, 300}, x.dtype(), [&](const Index& i) {
                       return element(x, {i[0], 30 * i[1]});
                     })));
}

TEST_F(Resizing, IgnoresAnInfiniteNeighbourThatHasNoWeight) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_TRUE(
      resizes({1, kInfinity, 3}, {Mode::LINEAR, kAlignCorners}, {1, kInfinity, kInfinity, kInfinity, 3}));
}

TEST_F(Resizing, MapsCoordinatesInEachWay) {
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kHalfPixel}, {0, 1, 3, 4}));
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kAsymmetric}, {0, 2, 4, 4}));
  EXPECT_TRUE(resizes({0, 6}, {Mode::LINEAR, kAlignCorners}, {0, 2, 4, 6}));
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kHalfPixel}, {2}));
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kPytorchHalfPixel}, {0}));
  const Resize::Param crop{.mode = Mode::LINEAR, .coordinates = kTfCropAndResize, .extrapolation_value = -1};
  EXPECT_TRUE(resizes({0, 4, 8}, crop, {2, 6, -1}, constant({2}, {0.25, 1.25})));
  EXPECT_TRUE(resizes({0, 4, 8}, crop, {-1, 6, 2}, constant({2}, {1.25, 0.25})));
  EXPECT_TRUE(resizes({0, 4, 8}, {.coordinates = kTfCropAndResize, .extrapolation_value = -1}, {-1, 0, 4},
                      constant({2}, {-0.5, 0.5})));
}

TEST_F(Resizing, AlignsCornersWhenTheScaledExtentIsNotWhole) {
  const auto resized = [&](float scale, Resize::Coordinates coordinates) {
    return in_any_layout(Resize::make(constant({3}, {0, 3, 6}), {.scales = constant({1}, {scale})},
                                      {Mode::LINEAR, coordinates}));
  };
  EXPECT_TRUE(agrees(resized(1.5, kAlignCorners), tensor_of({4}, {0, 2, 4, 6}), 1e-6));
  EXPECT_TRUE(agrees(resized(1.5, kTfCropAndResize), tensor_of({4}, {0, 2, 4, 6}), 1e-6));
  EXPECT_TRUE(agrees(resized(0.75, kAlignCorners), tensor_of({2}, {0, 4.8F}), 1e-6));
  const SymbolVar halved =
      Resize::make(constant(numbered({5})), {.scales = constant({1}, {0.5})}, {Mode::LINEAR, kAlignCorners});
  EXPECT_TRUE(agrees(in_any_layout(halved), tensor_of({2}, {0, 4})));
}

TEST_F(Resizing, RoundsHalvesAsAsked) {
  using enum Resize::Rounding;
  EXPECT_TRUE(resizes({0, 1}, {Mode::NEAREST, kAsymmetric, kHalfDown}, {0, 0, 1, 1}));
  EXPECT_TRUE(resizes({0, 1}, {Mode::NEAREST, kAsymmetric, kHalfUp}, {0, 1, 1, 1}));
  EXPECT_TRUE(resizes({0, 1, 2, 3}, {Mode::NEAREST, kAsymmetric, kCeil}, {0, 2, 3}));
  EXPECT_TRUE(resizes({0, 1, 2, 3}, {Mode::NEAREST, kAsymmetric, kFloorUnlessShrinking}, {0, 2, 3}));
  EXPECT_TRUE(resizes({0, 1, 2, 3, 4, 5}, {Mode::NEAREST, kTfCropAndResize, kCeil}, {1, 4},
                      constant({2}, {0.2F, 0.8F})));
}

TEST_F(Resizing, WeighsCubicAndWidenedFilters) {
  // Halfway between two samples the cubic's weights are -3/32, 19/32, 19/32 and -3/32.
  EXPECT_TRUE(resizes({0, 32, 0}, {Mode::CUBIC, kAlignCorners}, {0, 19, 32, 19, 0}));
  // Halving, the widened triangle's weights are 1/8, 3/8, 3/8 and 1/8.
  EXPECT_TRUE(resizes({56, 0, 56, 0}, {.mode = Mode::LINEAR, .antialias = true}, {35, 21}));
  EXPECT_TRUE(
      resizes({56, 0, 56, 0}, {.mode = Mode::LINEAR, .antialias = true, .exclude_outside = true}, {32, 24}));
}

TEST_F(Resizing, TakesAScaleForTheFractionThatItRounds) {
  const Resize::Param param{.coordinates = kAsymmetric, .rounding = Resize::Rounding::kFloor};
  const SymbolVar third = Resize::make(constant(numbered({9})), {.scales = constant({1}, {1.F / 3})}, param);
  EXPECT_EQ(values_of(in_any_layout(third)), (std::vector<float>{0, 3, 6}));
}

}  // namespace
}  // namespace inlay::test

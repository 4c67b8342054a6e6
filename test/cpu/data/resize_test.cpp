#include "inlay/opr/resize.h"

#include <algorithm>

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

TEST_F(Resizing, MapsCoordinatesInEachWay) {
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kHalfPixel}, {0, 1, 3, 4}));
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kAsymmetric}, {0, 2, 4, 4}));
  EXPECT_TRUE(resizes({0, 6}, {Mode::LINEAR, kAlignCorners}, {0, 2, 4, 6}));
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kHalfPixel}, {2}));
  EXPECT_TRUE(resizes({0, 4}, {Mode::LINEAR, kPytorchHalfPixel}, {0}));
  const Resize::Param crop{.mode = Mode::LINEAR, .coordinates = kTfCropAndResize, .extrapolation_value = -1};
  EXPECT_TRUE(resizes({0, 4, 8}, crop, {2, 6, -1}, constant({2}, {0.25, 1.25})));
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

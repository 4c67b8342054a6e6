// Bilinear samples of an image that is linear in its indices are known exactly, which gives these tests their
// references.

#include <cmath>

#include "cpu/data/any_layout.h"
#include "inlay/opr/sampling_ops.h"

namespace inlay::test {
namespace {

using Grid = opr::GridSampleOp;
using Roi = opr::RoiPoolOp;

double ramp(int64_t image, int64_t channel, double row, double column) {
  return static_cast<double>(7 * image - channel) + 0.5 * row + 0.25 * column;
}

class Sampling : public KernelTest {
 protected:
  /// It has channels for each width in which the kernels take them.
  SymbolVar ramps(size_t extent, DType dtype = {}) {
    return constant(tabulate({2, 21, extent, extent}, dtype, [](const Index& at) {
      return ramp(at[0], at[1], static_cast<double>(at[2]), static_cast<double>(at[3]));
    }));
  }

  std::vector<double> sample_row(const Grid::Param& param, const std::vector<float>& coordinates) {
    return to_reals(in_any_layout(opr::grid_sample(
        constant<float>({1, 1, 4}, {1, 2, 4, 8}), constant({1, coordinates.size(), 1}, coordinates), param)));
  }
};

TEST_F(Sampling, AGridInterpolatesAndKeepsToTheBorder) {
  for (const DType dtype : {DTypeEnum::Float32, DTypeEnum::Float64}) {
    const HostTensorND grid = noise({2, 23, 29, 2}, 1, dtype);
    const HostTensorND expected = tabulate({2, 21, 23, 29}, dtype, [&](const Index& at) {
      const auto pixel = [&](int64_t which) {
        return std::clamp(element(grid, {at[0], at[2], at[3], which}) * 3 + 2.5, 0.0, 5.0);
      };
      return ramp(at[0], at[1], pixel(1), pixel(0));
    });
    const SymbolVar y =
        opr::grid_sample(ramps(6, dtype), constant(grid), {.outside = Grid::Outside::kBorder});
    EXPECT_TRUE(agrees(in_any_layout(y), expected, 1e-5));
  }
}

TEST_F(Sampling, AGridMayLeadAnywhere) {
  using Reals = std::vector<double>;
  using enum Grid::Outside;
  // The pixels -2, -0.5, 4, 7 and far away.
  const std::vector<float> outside = {-1.75, -1, 1.25, 2.75, 1e30F};
  EXPECT_EQ(sample_row({.outside = kZeros}, outside), (Reals{0, 0.5, 0, 0, 0}));
  EXPECT_EQ(sample_row({.outside = kBorder}, outside), (Reals{1, 1, 8, 8, 8}));
  EXPECT_EQ(sample_row({.outside = kReflection}, outside), (Reals{2, 1, 8, 1, 1}));
  // The pixels 0.5, 1.5 and 2.5.
  EXPECT_EQ(sample_row({.mode = Grid::Mode::kNearest}, {-0.5, 0, 0.5}), (Reals{1, 4, 4}));
  EXPECT_EQ(sample_row({.mode = Grid::Mode::kCubic}, {0}), (Reals{(19.0 * 6 - 3.0 * 9) / 32}));
  EXPECT_TRUE(std::isnan(sample_row({}, {NAN})[0]));
}

TEST_F(Sampling, ABinAveragesToItsCentreHoweverManySamplesItHas) {
  const HostTensorND regions = tensor_of<float>({2, 4}, {1, 2, 4, 9, 0.5, 1, 62, 58});
  const HostTensorND expected = tabulate({2, 21, 1, 2}, {}, [&](const Index& at) {
    const auto corner = [&](int64_t which) { return element(regions, {at[0], which}) - 0.5; };
    const double share = at[3] == 0 ? 0.25 : 0.75;
    return ramp(1 - at[0], at[1], (corner(1) + corner(3)) / 2, corner(0) + share * (corner(2) - corner(0)));
  });
  const SymbolVar y =
      opr::roi_pool(ramps(64), constant(regions), integers({1, 0}), {.width = 2, .half_pixel = true});
  EXPECT_TRUE(agrees(in_any_layout(y), expected, 1e-4));
}

TEST_F(Sampling, ABinOfPixelsGivesTheGreatestOrZero) {
  const SymbolVar y = opr::roi_pool(ramps(64), constant<float>({2, 4}, {1, 2, 60, 50, 70, 70, 80, 80}),
                                    integers({1, 0}), {.mode = Roi::Mode::kMaxOfPixels});
  EXPECT_TRUE(agrees(in_any_layout(y), tabulate({2, 21, 1, 1}, {}, [](const Index& at) {
                       return at[0] == 0 ? ramp(1, at[1], 50, 60) : 0;
                     })));
}

TEST_F(Sampling, DeformedWindowsReadAtTheirOffsetsInEachGroup) {
  const HostTensorND offsets = noise({2, 7 * 4 * 2, 5, 5}, 2);
  const HostTensorND mask = noise({2, 7 * 4, 5, 5}, 3);
  const SymbolVar starts = integers({0, 1, 2, 3, 4});
  const opr::DeformSampleOp::Param param{{2, 2}, {2, 2}, 3, 7};
  const HostTensorND expected = tabulate({2, 21 * 4, 5, 5}, {}, [&](const Index& at) {
    const int64_t channel = at[1] / 28 * 7 + at[1] % 7;
    const int64_t tap = at[1] % 28 / 7;
    const int64_t entry = channel / 3 * 4 + tap;
    const int64_t corner[] = {at[2] + tap / 2 * 2, at[3] + tap % 2 * 2};
    double position[2];
    // Within a pixel of the image, the border fades to 0.
    double weight = element(mask, {at[0], entry, at[2], at[3]});
    for (int axis = 0; axis < 2; ++axis) {
      const double wanted =
          static_cast<double>(corner[axis]) + element(offsets, {at[0], 2 * entry + axis, at[2], at[3]});
      position[axis] = std::clamp(wanted, 0.0, 6.0);
      weight *= 1 - std::abs(wanted - position[axis]);
    }
    return weight * ramp(at[0], channel, position[0], position[1]);
  });
  const SymbolVar y = inlay::apply(std::make_shared<opr::DeformSampleOp>(param),
                                   {ramps(7), constant(offsets), starts, starts, constant(mask)})[0];
  EXPECT_TRUE(agrees(in_any_layout(y), expected, 2e-5));
}

}  // namespace
}  // namespace inlay::test

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "inlay/opr/pool_op.h"
#include "inlay/opr/pooling.h"
#include "kernel_check.h"

namespace inlay::test {
namespace {

using opr::PoolParam;

enum class Kind { kMax, kAverage, kAverageWithPads };

KernelCase pool_of(const HostTensorND& x, const PoolParam& param, Kind kind) {
  const auto build = [&](const SymbolVarArray& vars) {
    return kind == Kind::kMax ? opr::max_pool(vars[0], param)
                              : opr::average_pool(vars[0], param, kind == Kind::kAverageWithPads);
  };
  return {operator_of({x}, build), {x}};
}

// As ONNX words it. Every list of the window must be filled in.
Index pooled_shape(Index shape, const PoolParam& param) {
  const opr::Window& window = param.window;
  for (size_t i = 0; i < param.kernel.size(); ++i) {
    int64_t& extent = shape[i + 2];
    const int64_t room =
        extent + window.pads_begin[i] + window.pads_end[i] - (param.kernel[i] - 1) * window.dilations[i] - 1;
    const double steps = static_cast<double>(room) / static_cast<double>(window.strides[i]);
    const auto last = static_cast<int64_t>(param.ceil_mode ? std::ceil(steps) : std::floor(steps));
    extent = param.ceil_mode && last * window.strides[i] >= extent + window.pads_begin[i] ? last : last + 1;
  }
  return shape;
}

double pool_one_window(const std::vector<double>& x, const Index& shape, const PoolParam& param, Kind kind,
                       const Index& position) {
  const opr::Window& window = param.window;
  double most = std::numeric_limits<float>::lowest();
  double sum = 0;
  int64_t count = 0;
  Index at = position;
  for_each_index(param.kernel, [&](const Index& tap) {
    bool is_padding = false;
    for (size_t i = 0; i < tap.size(); ++i) {
      at[i + 2] = position[i + 2] * window.strides[i] + tap[i] * window.dilations[i] - window.pads_begin[i];
      if (at[i + 2] >= shape[i + 2] + window.pads_end[i]) return;
      is_padding = is_padding || at[i + 2] < 0 || at[i + 2] >= shape[i + 2];
    }
    if (!is_padding || kind == Kind::kAverageWithPads) ++count;
    if (is_padding) return;
    most = std::max(most, x[flatten(at, shape)]);
    sum += x[flatten(at, shape)];
  });
  return kind == Kind::kMax ? most : sum / static_cast<double>(std::max<int64_t>(count, 1));
}

void expect_pool(const Index& shape, const PoolParam& param, Kind kind, DType dtype = {}) {
  const opr::Window& window = param.window;
  SCOPED_TRACE(testing::PrintToString(std::vector{shape, param.kernel, window.strides, window.dilations,
                                                  window.pads_begin, window.pads_end}));
  const HostTensorND x = noise(shape, 1, dtype);
  const std::vector<double> values = to_reals(x);
  std::vector<double> expected;
  for_each_index(pooled_shape(shape, param), [&](const Index& position) {
    expected.push_back(pool_one_window(values, shape, param, kind, position));
  });
  expect_output(pool_of(x, param, kind), from_reals(pooled_shape(shape, param), expected, dtype), 1e-6,
                dtype == dtype::Float16() && kind != Kind::kMax ? 1e-3 : 0);
}

TEST(PoolKernel, RandomWindows) {
  std::minstd_rand random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() >> 8) % limit; };
  for (int64_t i = 0; i < 60;) {
    const int64_t rank = 1 + i % 4;
    Index shape{1 + below(2), 1 + below(80 / rank / rank)};
    PoolParam param{.ceil_mode = below(2) == 1};
    for (int64_t axis = 0; axis < rank; ++axis) {
      shape.push_back(1 + below(16 / rank));
      param.kernel.push_back(1 + below(3));
      param.window.strides.push_back(1 + below(3));
      param.window.dilations.push_back(1 + below(2));
      param.window.pads_begin.push_back(below(3));
      param.window.pads_end.push_back(below(3));
    }
    if (std::ranges::min(pooled_shape(shape, param)) > 0)
      expect_pool(shape, param, static_cast<Kind>(i++ % 3));
  }
}

TEST(PoolKernel, UsualWindowsShareTheirLoads) {
  for (const Kind kind : {Kind::kMax, Kind::kAverage, Kind::kAverageWithPads}) {
    for (const auto& [taps, stride, width] : {std::array{2, 2, 17}, {3, 1, 9}, {3, 2, 30}, {3, 1, 230}})
      expect_pool({1, 19, 3, width}, {{taps, taps}, {{stride, stride}, {1, 1}, {1, taps}, {0, 1}}, true},
                  kind);
  }
}

TEST(PoolKernel, FewChannelsTakeVectorsAlongTheLine) {
  for (const Kind kind : {Kind::kMax, Kind::kAverage, Kind::kAverageWithPads}) {
    for (const int64_t channels : {1, 3})
      expect_pool({2, channels, 4, 951}, {{3, 5}, {{1, 1}, {1, 2}, {3, 9}, {1, 2}}}, kind);
  }
}

TEST(PoolKernel, OtherDtypesAndHugeWindows) {
  const PoolParam param{{3, 2}, {{2, 1}, {1, 2}, {1, 0}, {1, 1}}, true};
  using enum DTypeEnum;
  for (const DType dtype : {Float64, Float16, Int8, Uint8})
    expect_pool({2, 3, 6, 5}, param, Kind::kMax, dtype);
  for (const DType dtype : {Float64, Float16}) {
    for (const Kind kind : {Kind::kAverage, Kind::kAverageWithPads})
      expect_pool({2, 3, 6, 5}, param, kind, dtype);
  }
  expect_pool({1, 2, 301, 2}, {{300, 1}, {{1, 1}, {1, 1}, {0, 0}, {0, 0}}}, Kind::kAverage);
}

TEST(PoolKernel, NarrowDtypesInLongLines) {
  using enum DTypeEnum;
  for (const DType dtype : {Float16, BFloat16, Int8, Uint8})
    expect_pool({1, 70, 4, 131}, {{3, 3}, {{2, 2}, {1, 1}, {1, 1}, {1, 1}}}, Kind::kMax, dtype);
}

TEST(PoolKernel, NarrowDtypesInLargeWindows) {
  using enum DTypeEnum;
  const PoolParam square{{26, 26}, {{9, 5}, {1, 1}, {13, 13}, {13, 13}}, true};
  for (const DType dtype : {Float16, BFloat16, Int8, Uint8})
    expect_pool({2, 3, 20, 30}, square, Kind::kMax, dtype);
  for (const Kind kind : {Kind::kMax, Kind::kAverage, Kind::kAverageWithPads}) {
    expect_pool({1, 67, 5, 9}, square, kind, Float16);
    expect_pool({1, 2, 900}, {{230}, {{3}, {3}, {20}, {7}}}, kind, Float16);
  }
}

TEST(PoolKernel, AveragesOfCodesAreQuantizedAgain) {
  for (const auto& [shape, taps] : {std::pair<Index, int64_t>{{2, 21, 6, 9}, 3}, {{1, 2, 30, 31}, 30}}) {
    for (const Kind kind : {Kind::kAverage, Kind::kAverageWithPads}) {
      const PoolParam param{{taps, taps}, {{1, 1}, {1, 1}, {1, 1}, {1, 0}}};
      KernelCase kernel = pool_of(noise(shape, 1), param, kind);
      opr::PoolOp::Param quantized = as<opr::PoolOp>(kernel.op)->param();
      quantized.quantization = {.input_zero = 140, .scale = 0.3F, .output_zero = -5, .dtype = dtype::Int8()};
      kernel = {std::make_shared<const opr::PoolOp>(quantized), {noise(shape, 1, dtype::Uint8())}};
      std::vector<double> centred = to_reals(kernel.inputs[0]);
      for (double& value : centred) value -= 140;
      std::vector<double> expected;
      for_each_index(pooled_shape(shape, param), [&](const Index& position) {
        expected.push_back(
            std::nearbyint(static_cast<float>(pool_one_window(centred, shape, param, kind, position)) /
                           0.3F) -
            5);
      });
      expect_output(kernel, from_reals(pooled_shape(shape, param), expected, dtype::Int8()), 0);
    }
  }
}

TEST(PoolKernel, MaxKeepsNaNAndMinusInfinity) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const double infinity = std::numeric_limits<double>::infinity();
  for (const DType dtype : {DTypeEnum::Float32, DTypeEnum::Float64}) {
    const HostTensorND x = from_reals({1, 1, 5}, {1, nan, 2, -infinity, -infinity}, dtype);
    expect_output(pool_of(x, {{2}}, Kind::kMax), from_reals({1, 1, 4}, {nan, nan, 2, -infinity}, dtype), 0);
  }
}

TEST(PoolKernel, SamePaddingCountsAsPadding) {
  const HostTensorND x = from_reals({1, 1, 3}, {2, 4, 8});
  using enum opr::Window::Padding;
  expect_output(pool_of(x, {{2}, {.padding = kSameUpper}}, Kind::kAverageWithPads),
                from_reals({1, 1, 3}, {3, 6, 4}), 0);
  expect_output(pool_of(x, {{2}, {.padding = kSameLower}}, Kind::kAverage), from_reals({1, 1, 3}, {2, 3, 6}),
                0);
}

TEST(PoolKernel, IndicesNameTheFirstMaximumInEitherOrder) {
  const HostTensorND x = from_reals({1, 2, 2, 3}, {1, 2, 7, 5, 5, 3, /* second channel */ 0, 0, 0, 0, 9, 0});
  for (const bool column_major : {false, true}) {
    const auto build = [&](const SymbolVarArray& vars) {
      return opr::max_pool_with_indices(vars[0], {{2, 2}}, column_major).first;
    };
    for (const Tensors& outputs : run_every_way({operator_of({x}, build), {x}})) {
      EXPECT_EQ(to_reals(outputs[0]), (std::vector<double>{5, 7, 9, 9}));
      EXPECT_EQ(to_reals(outputs[1]),
                (column_major ? std::vector<double>{1, 4, 9, 9} : std::vector<double>{3, 2, 10, 10}));
    }
  }
}

TEST(PoolKernel, IndicesOfManyChannelsCountFromTheTensorsStart) {
  const HostTensorND x = noise({2, 70, 4, 6}, 1);
  const std::vector<double> values = to_reals(x);
  const auto build = [](const SymbolVarArray& vars) {
    return opr::max_pool_with_indices(vars[0], {{3, 2}}, false).first;
  };
  const std::vector<double> maxima = to_reals(run_every_way(pool_of(x, {{3, 2}}, Kind::kMax))[0][0]);
  for (const Tensors& outputs : run_every_way({operator_of({x}, build), {x}})) {
    std::vector<double> named = to_reals(outputs[1]);
    for (double& entry : named) entry = values.at(static_cast<size_t>(entry));
    EXPECT_EQ(named, maxima);
    EXPECT_EQ(to_reals(outputs[0]), maxima);
  }
}

}  // namespace
}  // namespace inlay::test

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "inlay/core/elements.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/matmul_op.h"
#include "plain_products.h"

namespace inlay::test {
namespace {

using opr::Formula;
using enum opr::Elemwise::Mode;

constexpr DType kInt8 = DTypeEnum::Int8;
constexpr DType kUint8 = DTypeEnum::Uint8;
constexpr DType kInt32 = DTypeEnum::Int32;

double lowest_of(DType dtype) { return dtype.is_unsigned() ? 0 : -128; }

HostTensorND filled(const Index& shape, double value, DType dtype) {
  std::vector<double> values;
  for_each_index(shape, [&](const Index&) { values.push_back(value); });
  return from_reals(shape, values, dtype);
}

/// Half of them lie at the ends of the range of `codes`.
HostTensorND hard_codes(const Index& shape, uint32_t seed, DType codes, DType dtype) {
  std::minstd_rand random(seed);
  std::vector<double> values;
  for_each_index(shape, [&](const Index&) {
    const uint64_t draw = random() >> 8;
    values.push_back(lowest_of(codes) +
                     static_cast<double>(draw % 2 == 0 ? draw / 2 % 2 * 255 : draw / 2 % 256));
  });
  return from_reals(shape, values, dtype);
}

HostTensorND centred(const HostTensorND& codes, const HostTensorND& zeros, const Index& zeros_shape) {
  std::vector<double> values = to_reals(codes);
  const std::vector<double> points = to_reals(zeros);
  double* value = values.data();
  for_each_index(shape_of(codes),
                 [&](const Index& index) { *value++ -= points[flatten(index, zeros_shape)]; });
  return from_reals(shape_of(codes), values, dtype::Float64());
}

enum class Tail { kNone, kScaleAndBias, kQuantize, kReluAndDivide, kResidual, kScaleByElement, kCount };

float quantized(float x, float scale, float zero, DType dtype) {
  const auto lowest = static_cast<float>(lowest_of(dtype));
  return std::clamp(std::nearbyint(x / scale) + zero, lowest, lowest + 255);
}

/// `by_column` is the shape of an operand with a value for each column of the results.
void expect_exact(KernelCase kernel, const Sums& sums, Tail tail, const Index& by_column) {
  kernel.weights = 1;
  kernel.takes_dot_products = true;
  if (tail == Tail::kNone)
    return expect_output(kernel,
                         make_integer_tensor(Index(sums.values.begin(), sums.values.end()),
                                             filled(sums.shape, 0, {}).shape(), kInt32),
                         0);

  const DType codes = kernel.inputs[0].dtype();
  const auto zero = static_cast<float>(lowest_of(codes) + 117);
  const Index scale_shape = tail == Tail::kScaleByElement ? sums.shape : by_column;
  std::vector<double> scales = to_reals(noise(scale_shape, 5));
  for (double& scale : scales) scale /= 512;
  const HostTensorND other =
      tail == Tail::kResidual ? hard_codes(sums.shape, 6, codes, codes) : noise(by_column, 6);
  kernel.inputs.insert(kernel.inputs.end(), {from_reals(scale_shape, scales), other});
  if (tail == Tail::kResidual) kernel.overwritten = kernel.inputs.size() - 1;

  Formula formula;
  uint8_t term = formula.cast(formula.input(0, kInt32), dtype::Float32());
  term = formula.apply(MUL, std::array{term, formula.input(1, {})});
  const uint8_t operand = formula.input(2, other.dtype());
  const auto quantize = [&](uint8_t x, float scale) {
    const uint8_t divisor = formula.constant(scale);
    return formula.quantize(x, divisor, formula.constant(zero), codes);
  };
  const auto dequantize = [&](uint8_t x, float scale) {
    const uint8_t factor = formula.constant(scale);
    return formula.dequantize(x, factor, formula.constant(zero));
  };
  if (tail == Tail::kResidual) {
    quantize(formula.apply(ADD, std::array{dequantize(quantize(term, 1), 0.3F), dequantize(operand, 0.4F)}),
             0.6F);
  } else {
    term = formula.apply(ADD, std::array{term, operand});
    if (tail == Tail::kQuantize) quantize(term, 1);
    if (tail == Tail::kReluAndDivide) quantize(formula.apply(RELU, std::array{term}), 0.7F);
  }
  kernel.op = as<opr::EpilogueHost>(kernel.op)->with_epilogue(formula);

  const std::vector<double> others = to_reals(other);
  std::vector<double> expected;
  for_each_index(sums.shape, [&](const Index& index) {
    const float x = static_cast<float>(sums.values[expected.size()]) *
                    static_cast<float>(scales[flatten(index, scale_shape)]);
    const auto y = static_cast<float>(others[flatten(index, shape_of(other))]);
    expected.push_back(
        tail == Tail::kResidual
            ? quantized((quantized(x, 1, zero, codes) - zero) * 0.3F + (y - zero) * 0.4F, 0.6F, zero, codes)
        : tail == Tail::kQuantize      ? quantized(x + y, 1, zero, codes)
        : tail == Tail::kReluAndDivide ? quantized(std::max(x + y, 0.F), 0.7F, zero, codes)
                                       : x + y);
  });
  expect_output(kernel, from_reals(sums.shape, expected, formula.dtype()), 0);
}

Tail tail_of(int64_t number) { return static_cast<Tail>(number % static_cast<int64_t>(Tail::kCount)); }

/// The inputs are the operator's.
void expect_matmul(const Tensors& inputs, const Index& shape, Tail tail = {}) {
  SCOPED_TRACE(testing::PrintToString(
      std::vector{shape_of(inputs[0]), shape_of(inputs[1]), shape_of(inputs[2]), shape_of(inputs[3])}));
  const Sums sums = multiply_plainly({centred(inputs[0], inputs[2], shape_of(inputs[2])),
                                      centred(inputs[1], inputs[3], shape_of(inputs[3]))},
                                     shape);
  expect_exact({std::make_shared<const opr::MatMulOp>(opr::ProductOp::Sums::kInt32), inputs}, sums, tail,
               {shape.back()});
}

/// The low bits of `number` choose the dtypes, and which zero points there are.
void expect_matmul(int64_t rows, int64_t depth, int64_t columns, int64_t number) {
  const DType data = number % 2 == 0 ? kUint8 : kInt8;
  const DType weights = number / 2 % 2 == 0 ? kInt8 : kUint8;
  const int64_t zeros = number / 4 % 3;
  expect_matmul(
      {hard_codes({rows, depth}, 1, data, data), hard_codes({depth, columns}, 2, weights, weights),
       hard_codes(zeros == 2 ? Index{rows, 1} : Index{}, 3, data, kInt32),
       zeros == 0 ? filled({}, lowest_of(weights) + 128, kInt32) : hard_codes({columns}, 4, weights, kInt32)},
      {rows, columns}, tail_of(number + number / 6));
}

TEST(IntegerMatMul, EveryRemainderAndEveryFormOfZeroPoint) {
  for (int64_t i = 0; i < 48; ++i) expect_matmul(i % 13 + 1, i * 5 % 71 + 1, 3 * i + 1, i);
}

TEST(IntegerMatMul, LargeOnesAreCutIntoBlocks) {
  expect_matmul(137, 532, 133, 0);
  expect_matmul(134, 610, 130, 11);
  expect_matmul(3, 40, 1100, 6);
  expect_matmul(1, 2100, 97, 4);
}

TEST(IntegerMatMul, TheLargestProductsDoNotSaturate) {
  constexpr int64_t kDepth = 4100;
  for (const DType data : {kUint8, kInt8}) {
    for (const DType weights : {kInt8, kUint8}) {
      for (const auto& [x, w] : {std::pair{255, 255}, {255, 0}, {0, 255}, {0, 0}}) {
        expect_matmul(
            {filled({7, kDepth}, lowest_of(data) + x, data),
             filled({kDepth, 3}, lowest_of(weights) + w, weights),
             filled({}, lowest_of(data) + 255 - x, kInt32), filled({}, lowest_of(weights) + 255 - w, kInt32)},
            {7, 3});
      }
    }
  }
}

TEST(IntegerMatMul, SumsBeyondInt32Wrap) {
  constexpr int64_t kDepth = 70'000;
  expect_matmul({filled({1, kDepth}, 255, kUint8), filled({kDepth, 1}, -128, kInt8), filled({}, 0, kInt32),
                 filled({}, 127, kInt32)},
                {1, 1});
}

TEST(IntegerMatMul, BatchesHaveZeroPointsOfTheirOwn) {
  expect_matmul({hard_codes({2, 1, 5, 9}, 1, kUint8, kUint8), hard_codes({3, 9, 20}, 2, kInt8, kInt8),
                 hard_codes({2, 1, 5, 1}, 3, kUint8, kInt32), hard_codes({3, 1, 20}, 4, kInt8, kInt32)},
                {2, 3, 5, 20}, Tail::kQuantize);
  expect_matmul(4, 0, 5, 5);
}

void expect_conv(const Conv& conv, DType data, DType weights, bool is_symmetric, Tail tail) {
  const opr::Window& window = conv.window;
  SCOPED_TRACE(testing::PrintToString(
      std::vector{conv.x, conv.taps, window.strides, window.dilations, window.pads_begin, window.pads_end,
                  Index{conv.groups, conv.inputs_in_group, conv.outputs_in_group}}));
  const Tensors floats = conv.inputs();
  const int64_t channels = conv.groups * conv.outputs_in_group;
  const Index by_channel = Conv::join({channels}, Index(conv.x.size(), 1));
  const bool is_by_channel = !is_symmetric && !conv.transposed;
  Tensors inputs{hard_codes(shape_of(floats[0]), 1, data, data),
                 hard_codes(shape_of(floats[1]), 2, weights, weights)};
  if (conv.has_bias) inputs.push_back(noise({channels}, 3, kInt32));
  const HostTensorND data_zero = hard_codes({}, static_cast<uint32_t>(channels * 1001), data, kInt32);
  const HostTensorND weight_zeros =
      is_symmetric ? filled({}, lowest_of(weights) + 128, kInt32)
                   : hard_codes(is_by_channel ? by_channel : Index{}, 4, weights, kInt32);
  Tensors reals = inputs;
  reals[0] = centred(inputs[0], data_zero, {});
  reals[1] = centred(inputs[1], weight_zeros, is_by_channel ? Conv::join(by_channel, {1}) : Index{});
  inputs.insert(inputs.end(), {data_zero, weight_zeros});

  opr::ConvOp::Param own{
      .axes = opr::split_window(window, conv.x.size()), .groups = conv.groups, .has_bias = conv.has_bias};
  own.transposed = conv.transposed;
  if (conv.transposed) own.output_padding = conv.output_padding;
  expect_exact({std::make_shared<const opr::ConvOp>(own, opr::ProductOp::Sums::kInt32), inputs},
               convolve_plainly(conv, reals), tail, by_channel);
}

TEST(IntegerConv, RandomWindowsPadWithTheZeroPoint) {
  std::minstd_rand random(3);
  for (int64_t i = 0; i < 90; ++i) {
    expect_conv(random_conv(random, i), i / 4 % 2 == 0 ? kUint8 : kInt8, i % 5 == 0 ? kUint8 : kInt8,
                i / 8 % 3 != 0, tail_of(i / 3));
  }
}

TEST(IntegerConv, TheUsualLayers) {
  const auto window = [](int64_t stride, int64_t pad) {
    return opr::Window{{stride, stride}, {1, 1}, {pad, pad}, {pad, pad}};
  };
  const Conv layers[] = {
      {.x = {23, 22}, .taps = {7, 7}, .window = window(2, 3), .inputs_in_group = 3, .outputs_in_group = 24},
      {.x = {12, 13}, .taps = {3, 3}, .window = window(1, 1), .inputs_in_group = 70, .outputs_in_group = 20},
      {.x = {14, 14}, .taps = {1, 1}, .window = window(1, 0), .inputs_in_group = 16, .outputs_in_group = 96},
      {.x = {5, 61}, .taps = {3, 3}, .window = window(1, 1), .groups = 150},
      {.x = {9, 60}, .taps = {5, 5}, .window = window(2, 2), .groups = 35},
      // The most taps that a depthwise kernel takes, and a window that is too long for one.
      {.x = {17, 18}, .taps = {16, 16}, .window = window(1, 0), .groups = 3},
      {.x = {2, 700}, .taps = {2, 2}, .window = {{1, 1}, {1, 690}, {0, 0}, {0, 0}}, .groups = 3}};
  for (const Conv& layer : layers) {
    expect_conv(layer, kUint8, kInt8, true, Tail::kQuantize);
    expect_conv(layer, kInt8, kUint8, false, Tail::kNone);
  }
}

}  // namespace
}  // namespace inlay::test

// The com.microsoft operators that are a float one between a dequantisation and a quantisation.

#include <cmath>

#include "onnx/quantized_node.h"

namespace inlay::test {
namespace {

class QLinear : public QuantizedNodeTest {
 protected:
  static Operand scale(double value) { return {kFloat, {}, {value}}; }
  static Operand zero(double value) { return {kUint8, {}, {value}}; }

  /// One operator's inputs: `x_`, and the scale 1 / `steps` and zero point 10 of the result.
  Operands unary(double steps) const { return {x_, scale(0.125), zero(20), scale(1 / steps), zero(10)}; }
  double real(size_t i) const { return (x_.values[i] - 20) / 8; }

  template <class Element>
  static Operand result(const std::vector<size_t>& shape, double steps, const Element& element) {
    Operand y = random_operand(kUint8, shape, 0, 0);
    for (size_t i = 0; i < y.values.size(); ++i) y.values[i] = saturated(element(i) * steps, 10, 0, 255);
    return y;
  }

  const Operand x_ = random_operand(kUint8, {1, 2, 4, 3}, 0, 50);
};

TEST_F(QLinear, AddsAndMultipliesWithBroadcasting) {
  const Operand b{kUint8, {3}, {0, 101, 255}};
  const Operands operands{x_, scale(0.125), zero(20), b, scale(0.25), zero(100), scale(0.125), zero(10)};
  const auto other = [&](size_t i) { return (b.values[i % 3] - 100) / 4; };
  expect_result("QLinearAdd", operands, kMicrosoft,
                result(x_.shape, 8, [&](size_t i) { return real(i) + other(i); }));
  expect_result("QLinearMul", operands, kMicrosoft,
                result(x_.shape, 8, [&](size_t i) { return real(i) * other(i); }));
}

TEST_F(QLinear, ZeroPointsMayBeLeftOut) {
  const Operand a{kInt8, {3}, {-100, 3, 100}};
  expect_result("QLinearAdd", {a, scale(1), {}, a, scale(2), {}, scale(2)}, kMicrosoft,
                {kInt8, {3}, {-128, 4, 127}});
}

TEST_F(QLinear, AppliesActivations) {
  expect_result("QLinearSigmoid", unary(128), kMicrosoft,
                result(x_.shape, 128, [&](size_t i) { return 1 / (1 + std::exp(-real(i))); }));
  expect_result("QLinearLeakyRelu", unary(16), kMicrosoft + float_attribute("alpha", 0.25),
                result(x_.shape, 16, [&](size_t i) { return real(i) < 0 ? real(i) / 4 : real(i); }));
}

TEST_F(QLinear, SoftmaxFollowsTheOpsetThatItNames) {
  const auto softmax = [&](size_t count, size_t stride) {
    return result(x_.shape, 128, [&](size_t i) {
      double sum = 0;
      for (size_t k = 0; k < count; ++k) sum += std::exp(real(i - i / stride % count * stride + k * stride));
      return std::exp(real(i)) / sum;
    });
  };
  const std::string axis = kMicrosoft + int_attribute("axis", 2);
  expect_result("QLinearSoftmax", unary(128), axis + int_attribute("opset", 13), softmax(4, 3));
  expect_result("QLinearSoftmax", unary(128), axis + int_attribute("opset", 11), softmax(12, 1));
  expect_result("QLinearSoftmax", unary(128), kMicrosoft + int_attribute("opset", 11), softmax(3, 1));
}

TEST_F(QLinear, ConcatRequantizesEachPart) {
  expect_result("QLinearConcat",
                {scale(2),
                 zero(10),
                 {kUint8, {1, 2}, {0, 255}},
                 scale(2),
                 zero(10),
                 {kUint8, {1, 3}, {0, 9, 200}},
                 scale(4),
                 zero(7)},
                kMicrosoft + int_attribute("axis", -1), {kUint8, {1, 5}, {0, 255, 0, 14, 255}});
}

TEST_F(QLinear, PoolsWithChannelsFirstOrLast) {
  const auto mean = [&](size_t first, size_t count, size_t stride) {
    double sum = 0;
    for (size_t k = 0; k < count; ++k) sum += real(first + k * stride);
    return sum / static_cast<double>(count);
  };
  const std::string last = kMicrosoft + int_attribute("channels_last", 1);
  expect_result("QLinearGlobalAveragePool", unary(32), kMicrosoft,
                result({1, 2, 1, 1}, 32, [&](size_t i) { return mean(i * 12, 12, 1); }));
  expect_result("QLinearGlobalAveragePool", unary(32), last,
                result({1, 1, 1, 3}, 32, [&](size_t i) { return mean(i, 8, 3); }));
  const std::string window = ints_attribute("kernel_shape", {2, 1});
  expect_result("QLinearAveragePool", unary(32), kMicrosoft + window,
                result({1, 2, 3, 3}, 32, [&](size_t i) { return mean(i / 9 * 12 + i % 9, 2, 3); }));
  const std::string padded = ints_attribute("pads", {1, 0, 0, 0}) + int_attribute("count_include_pad", 1);
  expect_result("QLinearAveragePool", unary(32), last + window + padded,
                result(x_.shape, 32, [&](size_t i) { return i < 12 ? real(i) / 2 : mean(i - 12, 2, 12); }));
}

TEST_F(QLinear, RefusesParametersOfWrongShapes) {
  const std::string one = "() or (1)";
  for (const size_t i : {1U, 2U, 3U, 4U}) {
    for (const char* op : {"QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool"})
      expect_shape_refused(op, unary(1), kMicrosoft, i, {2}, one);
    expect_shape_refused("QLinearSoftmax", unary(1), kMicrosoft + int_attribute("opset", 13), i, {2}, one);
    expect_shape_refused("QLinearAveragePool", unary(1), kMicrosoft + ints_attribute("kernel_shape", {1, 1}),
                         i, {2}, one);
  }
  for (const size_t i : {1U, 2U, 4U, 5U, 6U, 7U}) {
    for (const char* op : {"QLinearAdd", "QLinearMul"})
      expect_shape_refused(op, {x_, scale(1), zero(0), x_, scale(1), zero(0), scale(1), zero(0)}, kMicrosoft,
                           i, {3}, one);
  }
  for (const size_t i : {0U, 1U, 3U, 4U}) {
    expect_shape_refused("QLinearConcat", {scale(1), zero(0), x_, scale(1), zero(0)},
                         kMicrosoft + int_attribute("axis", 0), i, {3}, one);
  }
}

TEST_F(QLinear, RefusesWrongOperands) {
  expect_node_refused("QLinearSigmoid", unary(1), kMicrosoft + int_attribute("fast", 1),
                      {"no attribute 'fast'"});
  expect_node_refused("QLinearSigmoid", {x_, scale(1), zero(0), scale(1), {kInt8, {}, {0}}}, kMicrosoft,
                      {"must be uint8, not int8"});
  expect_node_refused("QLinearConcat", {scale(1), zero(0), x_, scale(1)},
                      kMicrosoft + int_attribute("axis", 0), {"it has 4 inputs"});
  expect_node_refused("QLinearGlobalAveragePool", {zero(1), scale(1), zero(0), scale(1), zero(0)},
                      kMicrosoft + int_attribute("channels_last", 1), {"no spatial axis"});
  expect_refused<Unsupported>(graph_of("QLinearSigmoid", unary(1), "", 1), {"the operator QLinearSigmoid"});
}

}  // namespace
}  // namespace inlay::test

// Matrix products and convolutions of 8-bit integers, against plain loops.

#include <cmath>

#include "onnx/quantized_node.h"

namespace inlay::test {
namespace {

/// A parameter's value for one row, column or channel.
double at(const Operand& parameter, size_t line) {
  return parameter.values.empty() ? 0 : parameter.values[line % parameter.values.size()];
}

/// (..., M, K) by (K, N). Each sum goes through `finish`, with its row among all and its column.
template <class Finish>
Operand product(int type, const Operand& a, const Operand& a_zero, const Operand& b, const Operand& b_zero,
                const Finish& finish) {
  const size_t depth = b.shape[0];
  const size_t columns = b.shape[1];
  Operand y{type, a.shape};
  y.shape.back() = columns;
  for (size_t m = 0; m < a.values.size() / depth; ++m) {
    for (size_t n = 0; n < columns; ++n) {
      double sum = 0;
      for (size_t k = 0; k < depth; ++k)
        sum += (a.values[m * depth + k] - at(a_zero, m)) * (b.values[k * columns + n] - at(b_zero, n));
      y.values.push_back(finish(sum, m, n));
    }
  }
  return y;
}

double exact(double sum, size_t /*row*/, size_t /*column*/) { return sum; }

Operand transposed(const Operand& matrix) {
  const size_t rows = matrix.shape[0];
  Operand result{matrix.type, {matrix.shape[1], rows}};
  for (size_t i = 0; i < matrix.values.size(); ++i)
    result.values.push_back(matrix.values[i % rows * matrix.shape[1] + i / rows]);
  return result;
}

// The scales are such that float32 holds each scaled sum exactly.
class IntegerProducts : public QuantizedNodeTest {
 protected:
  const Operand a_ = random_operand(kUint8, {4, 19}, 0, 255);
  const Operand a_scale_{kFloat, {}, {0.5}};
  const Operand a_zero_{kUint8, {1}, {131}};
  const Operand b_ = random_operand(kInt8, {19, 3}, -128, 127);
  const Operand b_scale_{kFloat, {3}, {0.25, 0.5, 0.75}};
  const Operand b_zero_{kInt8, {3}, {-128, 5, 127}};
  const Operand y_scale_{kFloat, {}, {128}};
  const Operand y_zero_{kInt8, {}, {-9}};
  const Operand bias_{kFloat, {3}, {1, -2, 3.5}};

  const Operand image_ = random_operand(kUint8, {1, 2, 5, 4}, 0, 255);
  const Operand filter_ = random_operand(kInt8, {3, 2, 2, 3}, -128, 127);
  const std::string window_ = ints_attribute("pads", {1, 0, 0, 2}) + ints_attribute("strides", {2, 1});

  double scaled(double sum, size_t column) const { return sum * at(a_scale_, 0) * at(b_scale_, column); }
  double requantized(double real) const {
    return saturated(real / at(y_scale_, 0), at(y_zero_, 0), -128, 127);
  }

  /// Of the image and the filter under the window. Each sum goes through `finish`, with its channel.
  template <class Finish>
  Operand convolution(int type, const Finish& finish) const {
    Operand y{type, {1, 3, 3, 4}};
    for (size_t i = 0; i < 36; ++i) {
      const size_t channel = i / 12;
      double sum = 0;
      for (size_t tap = 0; tap < 12; ++tap) {
        const size_t padded_row = i / 4 % 3 * 2 + tap / 3 % 2;
        const size_t column = i % 4 + tap % 3;
        if (padded_row == 0 || column >= 4) continue;
        sum += (image_.values[tap / 6 * 20 + (padded_row - 1) * 4 + column] - at(a_zero_, 0)) *
               (filter_.values[channel * 12 + tap] - at(b_zero_, channel));
      }
      y.values.push_back(finish(sum, channel));
    }
    return y;
  }
};

TEST_F(IntegerProducts, MatMulIntegerTakesEachFormOfZeroPoint) {
  const Operand batched = random_operand(kUint8, {2, 4, 19}, 0, 255);
  for (const Operand& a_zero :
       {Operand(), a_zero_, random_operand(kUint8, {4}, 0, 255), random_operand(kUint8, {2, 4, 1}, 0, 255)}) {
    for (const Operand& b_zero : {Operand(), y_zero_, b_zero_, Operand{kInt8, {1, 3}, b_zero_.values}})
      expect_result("MatMulInteger", {batched, b_, a_zero, b_zero}, "",
                    product(kInt32, batched, a_zero, b_, b_zero, exact));
  }
}

TEST_F(IntegerProducts, MatMulIntegerTakesVectors) {
  const Operand matrix{kUint8, {2, 2}, {1, 2, 3, 4}};
  const Operand vector{kUint8, {2}, {10, 100}};
  const Operand zeros{kUint8, {2}, {1, 2}};
  expect_result("MatMulInteger", {matrix, vector, zeros}, "", {kInt32, {2}, {100, 210}});
  expect_result("MatMulInteger", {matrix, vector, {kUint8, {2, 1}, zeros.values}}, "",
                {kInt32, {2}, {100, 210}});
  expect_result("MatMulInteger", {vector, matrix, {}, {kUint8, {1, 2}, zeros.values}}, "",
                {kInt32, {2}, {200, 200}});
}

TEST_F(IntegerProducts, QLinearMatMulRequantizes) {
  expect_result("QLinearMatMul", {a_, a_scale_, a_zero_, b_, b_scale_, b_zero_, y_scale_, y_zero_}, "",
                product(kInt8, a_, a_zero_, b_, b_zero_,
                        [&](double sum, size_t, size_t n) { return requantized(scaled(sum, n)); }));
  const Operand by_row{kFloat, {4}, {0.25, 0.5, 1, 2}};
  expect_result("QLinearMatMul", {a_, by_row, a_zero_, b_, a_scale_, b_zero_, y_scale_, y_zero_}, "",
                product(kInt8, a_, a_zero_, b_, b_zero_,
                        [&](double sum, size_t m, size_t) { return requantized(sum * at(by_row, m) / 2); }));
}

TEST_F(IntegerProducts, MatMulIntegerToFloatScalesColumns) {
  const Operand y = product(kFloat, a_, a_zero_, b_, b_zero_,
                            [&](double sum, size_t, size_t n) { return scaled(sum, n) + at(bias_, n); });
  expect_result("MatMulIntegerToFloat", {a_, b_, a_scale_, b_scale_, a_zero_, b_zero_, bias_}, kMicrosoft, y);
  expect_result("MatMulIntegerToFloat", {a_, b_, b_scale_, a_scale_, a_zero_, b_zero_, bias_}, kMicrosoft, y);
  const Operand half{kFloat16, {}, {0.125}};
  expect_result("MatMulIntegerToFloat", {a_, b_, half, half}, kMicrosoft,
                product(kFloat16, a_, {}, b_, {}, [](double sum, size_t, size_t) { return sum / 64; }));
}

TEST_F(IntegerProducts, DynamicQuantizeMatMulRoundsItsInput) {
  // The first two elements set the range, which gives the fixture's scale and zero point.
  Operand reals{kFloat, a_.shape};
  for (const double code : a_.values)
    reals.values.push_back((code - 131) / 2 + (code > 0 && code < 255 ? 0.1 : 0));
  expect_result("DynamicQuantizeMatMul", {reals, b_, b_scale_, b_zero_, bias_}, kMicrosoft,
                product(kFloat, a_, a_zero_, b_, b_zero_,
                        [&](double sum, size_t, size_t n) { return scaled(sum, n) + at(bias_, n); }));
}

TEST_F(IntegerProducts, QGemmTransposesAddsAndScales) {
  const Operand c{kInt32, {3}, {5000, -7000, 1}};
  const auto real = [&](double sum, size_t, size_t n) { return 2 * scaled(sum + at(c, n), n); };
  const std::string alpha = kMicrosoft + float_attribute("alpha", 2);
  expect_result("QGemm", {transposed(a_), a_scale_, a_zero_, b_, b_scale_, b_zero_, c},
                alpha + int_attribute("transA", 1), product(kFloat, a_, a_zero_, b_, b_zero_, real));
  expect_result("QGemm", {a_, a_scale_, a_zero_, transposed(b_), b_scale_, b_zero_, c, y_scale_, y_zero_},
                alpha + int_attribute("transB", 1),
                product(kInt8, a_, a_zero_, b_, b_zero_,
                        [&](double sum, size_t m, size_t n) { return requantized(real(sum, m, n)); }));
}

TEST_F(IntegerProducts, ConvolutionsPadWithTheZeroPoint) {
  expect_result("ConvInteger", {image_, filter_, a_zero_, b_zero_}, window_,
                convolution(kInt32, [](double sum, size_t) { return sum; }));
  const Operand bias{kInt32, {3}, {5000, -7000, 1}};
  expect_result("QLinearConv",
                {image_, a_scale_, a_zero_, filter_, b_scale_, b_zero_, y_scale_, y_zero_, bias}, window_,
                convolution(kInt8, [&](double sum, size_t channel) {
                  return requantized(scaled(sum + at(bias, channel), channel));
                }));
}

TEST_F(IntegerProducts, RefuseParametersOfWrongShapes) {
  const std::string one = "() or (1)";
  const std::string three = "() or (3)";
  const std::string four = "() or (4)";
  // An empty text is for an operand that is no parameter.
  const auto expect_each = [&](const std::string& op, const Operands& operands, const std::string& fields,
                               const Strings& expected) {
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!expected[i].empty()) expect_shape_refused(op, operands, fields, i, {2}, expected[i]);
    }
  };
  expect_each("MatMulInteger", {a_, b_, a_zero_, b_zero_}, "", {"", "", four, three});
  expect_shape_refused("MatMulInteger", {a_, b_, a_zero_}, "", 2, {1, 19}, "() or (4) or (4, 1)");
  expect_each("QLinearMatMul", {a_, a_scale_, a_zero_, b_, b_scale_, b_zero_, y_scale_, y_zero_}, "",
              {"", four, four, "", three, three, one, one});
  expect_each("QGemm", {a_, a_scale_, a_zero_, b_, b_scale_, b_zero_, {}, y_scale_, y_zero_}, kMicrosoft,
              {"", one, one, "", three, three, "", one, one});
  expect_each("MatMulIntegerToFloat", {a_, b_, a_scale_, b_scale_, a_zero_, b_zero_, bias_}, kMicrosoft,
              {"", "", three, three, four, three, "(3)"});
  expect_each("DynamicQuantizeMatMul", {{kFloat, a_.shape, a_.values}, b_, b_scale_, b_zero_, bias_},
              kMicrosoft, {"", "", three, three, "(3)"});
  expect_each("ConvInteger", {image_, filter_, a_zero_, b_zero_}, "", {"", "", one, three});
  expect_each("QLinearConv", {image_, a_scale_, a_zero_, filter_, b_scale_, b_zero_, y_scale_, y_zero_}, "",
              {"", one, one, "", three, three, one, one});
}

TEST_F(IntegerProducts, RefuseWrongOperands) {
  expect_node_refused("MatMulInteger", {a_, b_, y_zero_}, "", {"zero point of A must be uint8, not int8"});
  expect_node_refused("MatMulInteger", {a_, random_operand(kInt4, {19, 3}, 0, 1)}, "",
                      {"input 1 cannot be int4"});
  expect_node_refused("MatMulInteger", {bias_, b_}, "", {"must be int8 or uint8, not float32"});
  expect_node_refused("ConvInteger", {image_, y_zero_}, "", {"filter () has no spatial axis"});
  const Operands gemm{a_, a_scale_, a_zero_, b_, b_scale_, b_zero_};
  expect_node_refused("QGemm", gemm, kMicrosoft + float_attribute("beta", 2), {"no attribute 'beta'"});
  expect_node_refused("QGemm", {a_, a_scale_, a_zero_, b_, b_scale_, b_zero_, {kInt32, {2}, {1, 2}}},
                      kMicrosoft, {"its C has the shape (2), where (4, 3) or (3)"});
}

}  // namespace
}  // namespace inlay::test

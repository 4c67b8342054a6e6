// Matrix products and convolutions of 8-bit integers. Their sums are exact. Each is then multiplied by one
// float32 that stands for all the scales, as in ONNX Runtime.

#include <functional>

#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/views.h"
#include "lower/lowering.h"
#include "lower/quantized/dynamic_range.h"
#include "lower/window_attributes.h"

namespace inlay::onnx {
namespace {

SymbolVar as_int32(SymbolVar x) { return opr::TypeCvt::make(x, dtype::Int32()); }

/// One factor of a product, whose scale and zero point are made to broadcast to the result.
class Factor {
 public:
  using Shaper = std::function<SymbolVar(SymbolVar parameter, std::string_view what)>;

  Factor(NodeView& node, size_t index, std::string_view name, Shaper shaped)
      : node_(node), index_(index), name_(name), shaped_(std::move(shaped)) {}

  /// As float32.
  SymbolVar scale(size_t input) const {
    const std::string what = fmt::format("scale of {}", name_);
    return as_float32(shaped_(float_input(node_, input, what), what));
  }

  /// As int32.
  SymbolVar zero(size_t input) const {
    const std::string what = fmt::format("zero point of {}", name_);
    const SymbolVar given = zero_point_input(node_, input, index_, what);
    return given.node() ? as_int32(shaped_(given, what)) : scalar(node_.graph(), 0, dtype::Int32());
  }

 private:
  NodeView& node_;
  size_t index_;
  std::string_view name_;
  Shaper shaped_;
};

/// For a parameter of each row of `own` if it is the left factor, or else of each column.
Factor::Shaper by_line(SymbolVar own, SymbolVar other, bool is_left) {
  if (own.rank() < 2) return per_tensor;
  return [=](SymbolVar parameter, std::string_view what) {
    Dims shape = own.type().shape;
    const size_t summed = shape.size() - (is_left ? 1 : 2);
    const Dim lines = shape[shape.size() - (is_left ? 2 : 1)];
    // A product with a vector lacks the axis that the other factor would bring.
    const bool keeps_axis = other.rank() > 1;
    if (parameter.rank() < 2) return per_axis(parameter, what, lines, is_left && keeps_axis ? 1 : 0);
    shape[summed] = 1;
    expect_shape(parameter, what, {Dims(), Dims{lines}, shape});
    return keeps_axis ? parameter : opr::squeeze(parameter, opr::integers(own.graph(), {summed}));
  };
}

Factor left_factor(NodeView& node, SymbolVar a, SymbolVar b) { return {node, 0, "A", by_line(a, b, true)}; }

Factor right_factor(NodeView& node, size_t index, SymbolVar a, SymbolVar b) {
  return {node, index, "B", by_line(b, a, false)};
}

Factor filter_factor(NodeView& node, size_t index) {
  const Dims& shape = node.input(index).type().shape;
  if (shape.size() < 3) fail("its filter {} has no spatial axis", to_string(shape));
  return {node, index, "W", [shape](SymbolVar parameter, std::string_view what) {
            return per_axis(parameter, what, shape[0], shape.size() - 2);
          }};
}

/// To the scale at input `index`, and the zero point after it.
SymbolVar requantized(NodeView& node, SymbolVar sums, SymbolVar scale_of_sums, size_t index) {
  const DType dtype = codes_input(node, index + 1).dtype();
  const auto [scale, zero] = per_tensor_quantization(node, index, "Y");
  return opr::quantize(as_float32(sums) * (scale_of_sums / scale), scale.make_scalar_dt(1), zero, dtype);
}

/// `sums * scale`, plus the optional input `bias_index`.
SymbolVar scaled_with_bias(NodeView& node, SymbolVar sums, SymbolVar scale, SymbolVar b, size_t bias_index) {
  const SymbolVar scaled = as_float32(sums) * scale;
  if (!node.has_input(bias_index)) return scaled;
  const SymbolVar bias = float_input(node, bias_index, "bias");
  expect_shape(bias, "bias", {Dims{b.rank() > 1 ? b.type().shape.back() : Dim(1)}});
  return scaled + as_float32(b.rank() > 1 ? bias : per_tensor(bias, "bias"));
}

Results matmul_integer(NodeView& node) {
  const SymbolVar a = codes_input(node, 0);
  const SymbolVar b = codes_input(node, 1);
  return opr::integer_matmul(a, b, {left_factor(node, a, b).zero(2), right_factor(node, 1, a, b).zero(3)},
                             node.config());
}

Results qlinear_matmul(NodeView& node) {
  const SymbolVar a = codes_input(node, 0);
  const SymbolVar b = codes_input(node, 3);
  const Factor left = left_factor(node, a, b);
  const Factor right = right_factor(node, 3, a, b);
  const SymbolVar sums = opr::integer_matmul(a, b, {left.zero(2), right.zero(5)}, node.config());
  const SymbolVar a_scale = left.scale(1);
  return requantized(node, sums, a_scale * right.scale(4), 6);
}

Results matmul_integer_to_float(NodeView& node) {
  const SymbolVar a = codes_input(node, 0);
  const SymbolVar b = codes_input(node, 1);
  const Factor right = right_factor(node, 1, a, b);
  const SymbolVar sums =
      opr::integer_matmul(a, b, {left_factor(node, a, b).zero(4), right.zero(5)}, node.config());
  // ONNX Runtime makes this operator out of a Mul of the two scales, so a vector lies along the columns.
  const Factor left =
      node.input(2).rank() == 1 ? Factor(node, 0, "A", by_line(b, a, false)) : left_factor(node, a, b);
  const SymbolVar a_scale = left.scale(2);
  return opr::TypeCvt::make(scaled_with_bias(node, sums, a_scale * right.scale(3), b, 6),
                            node.input(2).dtype());
}

Results dynamic_quantize_matmul(NodeView& node) {
  const auto [scale, zero] = dynamic_quantization(node.input(0));
  const SymbolVar a = opr::quantize(node.input(0), scale, zero, dtype::Uint8());
  const SymbolVar b = codes_input(node, 1);
  const Factor right = right_factor(node, 1, a, b);
  const SymbolVar sums = opr::integer_matmul(a, b, {as_int32(zero), right.zero(3)}, node.config());
  return scaled_with_bias(node, sums, scale * right.scale(2), b, 4);
}

SymbolVar matrix_input(NodeView& node, size_t index, std::string_view transposing_attribute) {
  const SymbolVar matrix = codes_input(node, index);
  if (matrix.rank() != 2) fail("its input {} must be a matrix, not {}", index, matrix.type().to_string());
  return node.get(transposing_attribute, false) ? opr::Dimshuffle::make(matrix, {1, 0}) : matrix;
}

Results qgemm(NodeView& node) {
  const SymbolVar a = matrix_input(node, 0, "transA");
  const SymbolVar b = matrix_input(node, 3, "transB");
  const Factor left(node, 0, "A", per_tensor);
  const Factor right = right_factor(node, 3, a, b);
  SymbolVar sums = opr::integer_matmul(a, b, {left.zero(2), right.zero(5)}, node.config());
  if (const SymbolVar c = node.optional_input(6); c.node()) {
    if (c.dtype() != dtype::Int32()) fail("its C must be int32, not {}", c.dtype().name());
    const Dims& whole = sums.type().shape;
    expect_shape(c, "C",
                 {whole, Dims{whole[1]}, Dims{1, whole[1]}, Dims{whole[0], 1}, Dims{1, 1}, Dims{1}, Dims()});
    sums = sums + c;
  }
  const SymbolVar a_scale = node.get("alpha", 1.0F) * left.scale(1);
  const SymbolVar scale = a_scale * right.scale(4);
  return node.has_input(7) || node.has_input(8) ? requantized(node, sums, scale, 7)
                                                : as_float32(sums) * scale;
}

Results conv_integer(NodeView& node) {
  const SymbolVar x = codes_input(node, 0);
  codes_input(node, 1);
  const opr::ZeroPoints zeros{Factor(node, 0, "X", per_tensor).zero(2), filter_factor(node, 1).zero(3)};
  return opr::integer_conv(x, checked_filter(node, 1), {}, zeros, conv_param(node), node.config());
}

Results qlinear_conv(NodeView& node) {
  const SymbolVar x = codes_input(node, 0);
  codes_input(node, 3);
  const Factor data(node, 0, "X", per_tensor);
  const Factor filter = filter_factor(node, 3);
  const SymbolVar sums = opr::integer_conv(x, checked_filter(node, 3), node.optional_input(8),
                                           {data.zero(2), filter.zero(5)}, conv_param(node), node.config());
  const SymbolVar x_scale = data.scale(1);
  return requantized(node, sums, x_scale * filter.scale(4), 6);
}

constexpr Lowering kLowerings[] = {
    {"ConvInteger", 10, conv_integer},
    {"MatMulInteger", 10, matmul_integer},
    {"QLinearConv", 10, qlinear_conv},
    {"QLinearMatMul", 10, qlinear_matmul},
    microsoft_lowering("DynamicQuantizeMatMul", dynamic_quantize_matmul),
    microsoft_lowering("MatMulIntegerToFloat", matmul_integer_to_float),
    microsoft_lowering("QGemm", qgemm),
};

}  // namespace

std::span<const Lowering> integer_product_lowerings() { return kLowerings; }

}  // namespace inlay::onnx

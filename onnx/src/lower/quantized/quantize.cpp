// Conversions between floats and quantised integers.

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/quantization.h"
#include "lower/lowering.h"
#include "lower/quantized/blocks.h"
#include "lower/quantized/dynamic_range.h"
#include "lower/sub_byte_types.h"

namespace inlay::onnx {
namespace {

using opr::Elemwise;
using opr::TypeCvt;

/// Inputs 1 and 2. Unless there are blocks, they broadcast to input 0.
struct Parameters {
  /// The zero point may be an empty handle.
  Quantization given;
  std::optional<Blocks> blocks;

  /// Both are there, and broadcast to `x`.
  Quantization for_each_element(SymbolVar x) const {
    const SymbolVar zero = given.zero.node() ? given.zero : scalar(x.graph(), 0, dtype::Int32());
    if (!blocks) return {given.scale, zero};
    return {repeated(given.scale, *blocks, x), repeated(zero, *blocks, x)};
  }
};

Parameters parameters(NodeView& node, SymbolVar scale) {
  const Dims& shape = node.input(0).type().shape;
  const SymbolVar zero = node.optional_input(2);
  const int given_axis = node.get("axis", 1);
  const auto block_size = node.get<int64_t>("block_size", 0);
  if (block_size < 0) NodeView::reject("block_size", fmt::format("cannot be {}", block_size));
  const auto each = [&](const auto& shaped) {
    return Quantization{shaped(scale, "scale"), zero.node() ? shaped(zero, "zero point") : zero};
  };
  // Below rank 2 the default axis, 1, does not exist, so the parameters must be those of the whole tensor.
  if (is_per_tensor(scale) || (shape.size() < 2 && given_axis == 1)) return {each(per_tensor)};
  const size_t axis = normalize_axis(given_axis, shape.size());
  if (block_size == 0) {
    return {each([&](SymbolVar parameter, std::string_view what) {
      // An open length may turn out to be 1, which stands for the whole tensor.
      const bool is_open = parameter.rank() == 1 && !all_constant(parameter.type().shape);
      if (!is_open) parameter = shape_checked(node, parameter, what, {Dims{shape[axis]}});
      return per_axis(parameter, what, shape[axis], shape.size() - axis - 1);
    })};
  }
  const Blocks blocks{axis, block_size};
  const auto checked = [&](SymbolVar parameter, std::string_view what) {
    return shape_checked(node, parameter, what, {blocks.parameter_shape(shape)});
  };
  return {each(checked), blocks};
}

/// An attribute that names a type, or is 0 for none.
std::optional<ElementType> stated_type(NodeView& node, std::string_view attribute) {
  return node.get<int64_t>(attribute, 0) == 0 ? std::nullopt : node.find<ElementType>(attribute);
}

std::optional<DType> stated_float(NodeView& node, std::string_view attribute) {
  const std::optional<ElementType> type = stated_type(node, attribute);
  if (type && !type->dtype.is_float()) NodeView::reject(attribute, fmt::format("cannot be {}", type->name()));
  return type ? std::optional(type->dtype) : std::nullopt;
}

ElementType quantized_type(NodeView& node) {
  const std::optional<ElementType> stated = stated_type(node, "output_dtype");
  const ElementType type =
      node.has_input(2) ? node.input_type(2) : stated.value_or(ElementType{dtype::Uint8()});
  if (stated && *stated != type)
    NodeView::reject("output_dtype",
                     fmt::format("is {}, but its zero point is {}", stated->name(), type.name()));
  if (!type.dtype.is_integer() || type.dtype.size() > 2) fail("it cannot quantise to {}", type.name());
  return type;
}

/// `x / scale` in this precision, rounded to whole numbers of float32.
SymbolVar rounded_quotient(SymbolVar x, SymbolVar scale, DType precision) {
  // Maths on halves may keep more bits than they have, so casts do the rounding.
  const auto rounded = [&](SymbolVar real) {
    const SymbolVar cast = TypeCvt::make(real, precision);
    return is_half(precision) ? as_float32(cast) : cast;
  };
  return as_float32(Elemwise::make({rounded(rounded(x) / rounded(scale))}, Elemwise::Mode::ROUND));
}

SymbolVar float_or_int32_input(NodeView& node, size_t index, std::string_view what) {
  return node.input(index).dtype() == dtype::Int32() ? node.input(index) : float_input(node, index, what);
}

Results quantize_linear(NodeView& node) {
  // `saturate` applies only to 8-bit floats. Integers always saturate.
  node.ignore("saturate");
  const SymbolVar x = float_or_int32_input(node, 0, "input 0");
  const ElementType type = quantized_type(node);
  const DType precision = stated_float(node, "precision").value_or(dtype::Float32());
  const auto [scale, zero] = parameters(node, float_or_int32_input(node, 1, "scale")).for_each_element(x);
  // A cast from floats saturates.
  const SymbolVar codes = precision == dtype::Float32() && is_8_bit_integer(type.dtype)
                              ? opr::quantize(x, scale, zero, type.dtype, node.config())
                              : TypeCvt::make(rounded_quotient(x, scale, precision) + as_float32(zero),
                                              type.dtype, node.config());
  return {saturated_to(codes, type), type.sub_byte};
}

Results dequantize_linear(NodeView& node) {
  const SymbolVar codes = node.input(0);
  const ElementType type = node.input_type(0);
  if (!type.dtype.is_integer() || (type.dtype.size() > 2 && type.dtype != dtype::Int32()))
    fail("it cannot dequantise {}", type.name());
  if (node.has_input(2) && node.input_type(2) != type)
    fail("its zero point must be {}, not {}", type.name(), node.input_type(2).name());
  const Parameters found = parameters(node, float_input(node, 1, "scale"));
  const DType dtype = stated_float(node, "output_dtype").value_or(found.given.scale.dtype());
  if (found.blocks && is_8_bit_integer(type.dtype))
    return dequantized(codes, found.given, *found.blocks, dtype);
  const auto [scale, zero] = found.for_each_element(codes);
  if (is_8_bit_integer(type.dtype))
    return TypeCvt::make(opr::dequantize(codes, scale, zero, node.config()), dtype);
  const SymbolVar centred = TypeCvt::make(codes, dtype::Int32()) - TypeCvt::make(zero, dtype::Int32());
  return TypeCvt::make(as_float32(centred) * as_float32(scale), dtype);
}

Results dynamic_quantize_linear(NodeView& node) {
  const auto [scale, zero] = dynamic_quantization(node.input(0));
  return {opr::quantize(node.input(0), scale, zero, dtype::Uint8(), node.config()), scale, zero};
}

constexpr Lowering kLowerings[] = {
    {"DequantizeLinear", 10, dequantize_linear},
    {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
    {"QuantizeLinear", 10, quantize_linear},
    microsoft_lowering("DequantizeLinear", dequantize_linear),
    microsoft_lowering("QuantizeLinear", quantize_linear),
};

}  // namespace

std::span<const Lowering> quantize_lowerings() { return kLowerings; }

}  // namespace inlay::onnx

#include <algorithm>
#include <limits>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/activation.h"
#include "inlay/opr/bit_cast_op.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "lower/legacy_broadcast.h"
#include "lower/lowering.h"
#include "lower/sub_byte_types.h"

namespace inlay::onnx {
namespace {

using opr::Elemwise;
using opr::TypeCvt;
using Mode = Elemwise::Mode;
using enum Mode;

Results apply_unary(NodeView& node, Mode mode) {
  return Elemwise::make({node.input(0)}, mode, node.config());
}

Results apply_binary(NodeView& node, Mode mode, bool swaps = false) {
  node.expect_same_dtype({0, 1});
  SymbolVarArray operands{node.input(0), right_operand(node)};
  if (swaps) std::swap(operands[0], operands[1]);
  return Elemwise::make(operands, mode, node.config());
}

// The partial results are of `dtype`.
SymbolVar combine_all(NodeView& node, Mode mode, DType dtype) {
  const SymbolVarArray inputs = node.all_inputs();
  SymbolVar result = TypeCvt::make(inputs[0], dtype);
  for (size_t i = 1; i < inputs.size(); ++i) {
    node.expect_same_dtype({0, i});
    result = Elemwise::make({result, inputs[i]}, mode, node.config());
  }
  return result;
}

// A partial sum may overflow float16, or lose a small term.
SymbolVar wide_sum(NodeView& node) {
  const DType dtype = node.input(0).dtype();
  return combine_all(node, ADD, is_half(dtype) ? dtype::Float32() : dtype);
}

template <Mode kMode>
Results unary(NodeView& node) {
  return apply_unary(node, kMode);
}

template <Mode kMode>
Results binary(NodeView& node) {
  return apply_binary(node, kMode);
}

template <Mode kMode>
Results swapped(NodeView& node) {
  return apply_binary(node, kMode, true);
}

template <Mode kMode>
Results variadic(NodeView& node) {
  return combine_all(node, kMode, node.input(0).dtype());
}

template <SymbolVar (*kBuild)(SymbolVar, float)>
Results with_alpha(NodeView& node) {
  return kBuild(node.input(0), node.get("alpha", 1.0F));
}

Results sum(NodeView& node) { return TypeCvt::make(wide_sum(node), node.input(0).dtype()); }

Results mean(NodeView& node) {
  return TypeCvt::make(wide_sum(node) / node.all_inputs().size(), node.input(0).dtype());
}

Results mod(NodeView& node) { return apply_binary(node, node.get("fmod", false) ? FMOD : MOD); }
Results reciprocal(NodeView& node) { return 1 / node.input(0); }
Results mish(NodeView& node) { return opr::mish(node.input(0)); }
Results softsign(NodeView& node) { return opr::softsign(node.input(0)); }
Results leaky_relu(NodeView& node) { return opr::leaky_relu(node.input(0), node.get("alpha", 0.01F)); }

Results prelu(NodeView& node) {
  node.expect_same_dtype({0, 1});
  return opr::prelu(node.input(0), prelu_slope(node));
}

Results selu(NodeView& node) {
  return opr::selu(node.input(0), node.get("alpha", 1.67326319F), node.get("gamma", 1.05070102F));
}

Results hard_sigmoid(NodeView& node) {
  return opr::hard_sigmoid(node.input(0), node.get("alpha", 0.2F), node.get("beta", 0.5F));
}

Results gelu(NodeView& node) {
  return apply_unary(node, node.choose<Mode>("approximate", {{"none", GELU}, {"tanh", GELU_TANH}}));
}

// Before opset 13 it takes integers too.
Results erf(NodeView& node) {
  const SymbolVar input = node.input(0);
  if (!input.dtype().is_integer()) return apply_unary(node, ERF);
  return TypeCvt::make(Elemwise::make({TypeCvt::make(input, dtype::Float64())}, ERF), input.dtype());
}

Results is_inf(NodeView& node) {
  return opr::is_inf(node.input(0), node.get("detect_positive", true), node.get("detect_negative", true));
}

Results bit_shift(NodeView& node) {
  node.require<std::string>("direction");
  return apply_binary(node, node.choose<Mode>("direction", {{"LEFT", SHL}, {"RIGHT", SHR}}));
}

// Whether the integers are known, and the float dtype holds them.
bool are_small(SymbolVar integers, DType dtype) {
  const int64_t largest_exact = dtype == dtype::BFloat16() ? 256 : 2048;
  const std::optional<Dims>& values = integers.type().values;
  return values && std::ranges::all_of(*values, [&](const Dim& value) {
           return value.is_constant() && value.value() >= -largest_exact && value.value() <= largest_exact;
         });
}

// The result has the base's dtype, whatever the exponent's is. A float and an integer meet in float64: an odd
// exponent that is rounded loses the sign of the power.
Results pow(NodeView& node) {
  const DType dtype = node.input(0).dtype();
  const SymbolVar exponent = right_operand(node);
  const bool is_mixed = dtype.is_float() != exponent.dtype().is_float();
  const DType exact = is_mixed && !are_small(exponent, dtype) ? dtype::Float64() : dtype;
  return TypeCvt::make(Elemwise::make({TypeCvt::make(node.input(0), exact), exponent}, POW, node.config()),
                       dtype);
}

Results where(NodeView& node) {
  node.expect_same_dtype({1, 2});
  return Elemwise::make({node.input(0), node.input(1), node.input(2)}, WHERE, node.config());
}

double largest_finite(DType dtype) {
  if (dtype == dtype::Float16()) return 65504;
  if (dtype == dtype::BFloat16()) return 0x1.fep127;
  return dtype == dtype::Float32() ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

// A bound that is left out is the finite number at the end that `sign` names, so an infinity is clipped too.
// Integers need none, and get an empty handle.
SymbolVar clip_bound(NodeView& node, std::string_view attribute, size_t index, float sign) {
  const SymbolVar input = node.input(0);
  if (node.opset() < 11)
    return input.make_scalar_dt(node.get(attribute, sign * std::numeric_limits<float>::max()));
  const SymbolVar bound = node.optional_input(index);
  if (!bound.node() && input.dtype().is_float())
    return input.make_scalar_dt(sign * largest_finite(input.dtype()));
  return bound.node() && bound.rank() > 0 ? bound.reshape(TensorShape()) : bound;
}

Results clip(NodeView& node) {
  node.expect_same_dtype({0, 1, 2});
  SymbolVar result = node.input(0);
  if (const SymbolVar least = clip_bound(node, "min", 1, -1); least.node()) result = opr::max(result, least);
  if (const SymbolVar most = clip_bound(node, "max", 2, 1); most.node()) result = opr::min(result, most);
  return result;
}

Results convert(NodeView& node, ElementType type) {
  // Both speak of 8-bit floats only.
  node.ignore("saturate");
  node.ignore("round_mode");
  if (node.input_type(0) == type) return {node.input(0), type.sub_byte};
  if (type.is_sub_byte()) return {wrapped_to(node.input(0), type), type.sub_byte};
  return TypeCvt::make(node.input(0), type.dtype, node.config());
}

Results cast(NodeView& node) { return convert(node, node.require<ElementType>("to")); }

Results cast_like(NodeView& node) {
  node.input(1);
  return convert(node, node.input_type(1));
}

Results identity(NodeView& node) { return node.input(0); }

bool is_left_out_or_zero(SymbolVar operand) { return !operand.node() || operand.type().values == Dims{0}; }

Results dropout(NodeView& node) {
  const SymbolVar input = node.input(0);
  if (node.opset() < 7 && !node.get("is_test", false) && node.get("ratio", 0.5F) != 0)
    throw Unsupported("training mode");
  node.ignore(node.opset() < 12 ? "ratio" : "seed");
  if (node.opset() >= 12) {
    node.optional_input(1);
    if (!is_left_out_or_zero(node.optional_input(2))) throw Unsupported("training mode");
  }
  if (!node.wants_output(1)) return input;
  const HostTensorND kept = Scalar(1).to_tensor(node.opset() < 10 ? input.dtype() : dtype::Bool());
  return {input, opr::constant_of_shape(input.symshape(), opr::ImmutableTensor::make(node.graph(), kept))};
}

Results bit_cast(NodeView& node) {
  const SymbolVar x = node.input(0);
  const auto to = node.require<DType>("to");
  // Our bools are 0 or 1, so any other byte becomes 1.
  if (to == dtype::Bool() && x.dtype().size() == 1) return opr::TypeCvt::make(x, to, node.config());
  return opr::make_var<opr::BitCastOp>({x}, node.config(), to);
}

Results shrink(NodeView& node) {
  const DType dtype = node.input(0).dtype();
  if (dtype == dtype::Bool()) fail("it takes numbers, not bools");
  const SymbolVar x = opr::TypeCvt::make(
      node.input(0), dtype.is_float() && dtype.size() <= 4 ? DTypeEnum::Float32 : DTypeEnum::Float64);
  const float bias = node.get("bias", 0.0F);
  const float threshold = node.get("lambd", 0.5F);
  const SymbolVar is_below = opr::Elemwise::make({x, x.make_scalar_dt(-threshold)}, opr::Elemwise::Mode::LT);
  const SymbolVar is_above = opr::Elemwise::make({x.make_scalar_dt(threshold), x}, opr::Elemwise::Mode::LT);
  const SymbolVar shrunk =
      opr::where(is_below, x + bias, opr::where(is_above, x - bias, x.make_scalar_dt(0)));
  return opr::TypeCvt::make(shrunk, dtype, node.config());
}

constexpr Lowering kLowerings[] = {
    {"Abs", 6, unary<ABS>},
    {"Acos", 7, unary<ACOS>},
    {"Acosh", 9, unary<ACOSH>},
    {"Add", 6, binary<ADD>},
    {"And", 1, binary<AND>},
    {"Asin", 7, unary<ASIN>},
    {"Asinh", 9, unary<ASINH>},
    {"Atan", 7, unary<ATAN>},
    {"Atanh", 9, unary<ATANH>},
    {"BitCast", 26, bit_cast},
    {"BitShift", 11, bit_shift},
    {"BitwiseAnd", 18, binary<AND>},
    {"BitwiseNot", 18, unary<NOT>},
    {"BitwiseOr", 18, binary<OR>},
    {"BitwiseXor", 18, binary<XOR>},
    {"Cast", 6, cast},
    {"CastLike", 15, cast_like},
    {"Ceil", 6, unary<CEIL>},
    {"Celu", 12, with_alpha<opr::celu>},
    {"Clip", 6, clip},
    {"Cos", 7, unary<COS>},
    {"Cosh", 9, unary<COSH>},
    {"Div", 6, binary<TRUE_DIV>},
    {"Dropout", 6, dropout},
    {"Elu", 6, with_alpha<opr::elu>},
    {"Equal", 1, binary<EQ>},
    {"Erf", 9, erf},
    {"Exp", 6, unary<EXP>},
    {"Floor", 6, unary<FLOOR>},
    {"Gelu", 20, gelu},
    {"Greater", 1, swapped<LT>},
    {"GreaterOrEqual", 12, swapped<LEQ>},
    {"HardSigmoid", 6, hard_sigmoid},
    {"HardSwish", 14, unary<H_SWISH>},
    {"Identity", 1, identity},
    {"IsInf", 10, is_inf},
    {"IsNaN", 9, unary<ISNAN>},
    {"LeakyRelu", 6, leaky_relu},
    {"Less", 1, binary<LT>},
    {"LessOrEqual", 12, binary<LEQ>},
    {"Log", 6, unary<LOG>},
    {"Max", 6, variadic<MAX>},
    {"Mean", 6, mean},
    {"Min", 6, variadic<MIN>},
    {"Mish", 18, mish},
    {"Mod", 10, mod},
    {"Mul", 6, binary<MUL>},
    {"Neg", 6, unary<NEGATE>},
    {"Not", 1, unary<NOT>},
    {"Or", 1, binary<OR>},
    {"PRelu", 6, prelu},
    {"Pow", 1, pow},
    {"Reciprocal", 6, reciprocal},
    {"Relu", 6, unary<RELU>},
    {"Round", 11, unary<ROUND>},
    {"Selu", 6, selu},
    {"Shrink", 9, shrink},
    {"Sigmoid", 6, unary<SIGMOID>},
    {"Sign", 9, unary<SIGN>},
    {"Sin", 7, unary<SIN>},
    {"Sinh", 9, unary<SINH>},
    {"Softplus", 1, unary<SOFTPLUS>},
    {"Softsign", 1, softsign},
    {"Sqrt", 6, unary<SQRT>},
    {"Sub", 6, binary<SUB>},
    {"Sum", 6, sum},
    {"Swish", 24, with_alpha<opr::swish>},
    {"Tan", 7, unary<TAN>},
    {"Tanh", 6, unary<TANH>},
    {"ThresholdedRelu", 10, with_alpha<opr::thresholded_relu>},
    {"Where", 9, where},
    {"Xor", 1, binary<XOR>},
};

}  // namespace

std::span<const Lowering> elementwise_lowerings() { return kLowerings; }

}  // namespace inlay::onnx

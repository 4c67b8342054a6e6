#include "quantized_editor.h"

#include <algorithm>
#include <cmath>

#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/elementwise_op.h"

namespace inlay::rewrite {

using opr::Formula;

bool is_zero_point(double value, DType dtype) {
  const double lowest = dtype.is_unsigned() ? 0 : -128;
  return value == std::floor(value) && value >= lowest && value <= lowest + 255;
}

std::optional<Quantization> QuantizedEditor::parameters_of(const Node& node, DType codes) const {
  const std::optional<float> scale = scalar(node.inputs[1]);
  const std::optional<float> zero = scalar(node.inputs[2]);
  if (!scale || !zero || !std::isnormal(*scale) || *scale < 0 || !is_zero_point(*zero, codes) ||
      shape(node.inputs[0]) != shape(node.outputs[0]))
    return std::nullopt;
  return Quantization{codes, *scale, *zero};
}

std::optional<Quantization> QuantizedEditor::as_quantize(const Node* node) const {
  if (!is_single_term(node, Formula::Term::Kind::kQuantize)) return std::nullopt;
  return parameters_of(*node, dtype(node->outputs[0]));
}

std::optional<QuantizedEditor::Codes> QuantizedEditor::codes_of(ValueId id, const Node& reader) const {
  const Node* const node = producer(id, reader);
  if (!is_single_term(node, Formula::Term::Kind::kDequantize)) return std::nullopt;
  const std::optional<Quantization> quantization = parameters_of(*node, dtype(node->inputs[0]));
  return quantization ? std::optional(Codes{node->inputs[0], *quantization}) : std::nullopt;
}

ConstantPtr QuantizedEditor::shared_part(const Constant& constant, const Encoding& encoding,
                                         Encoding::Part part) const {
  return cache_.get<Constant>(fmt::format("encoding {} {}", constant.id(), static_cast<int>(part)),
                              [&] { return encoding[part].values; });
}

ConstantPtr QuantizedEditor::transposed_constant(const ConstantPtr& constant,
                                                 const Permutation& order) const {
  if (std::ranges::is_sorted(order)) return constant;
  // Lowering holds a matrix and its transpose once, but would not see through two transposes.
  const PieceRecipe* const recipe = PieceRecipe::of(*constant);
  if (const ConstantPtr matrix = recipe ? recipe->transposed_matrix() : nullptr) return matrix;
  TensorShape extents;
  AxisView view{std::vector<AxisView::Axis>(order.size())};
  for (const size_t axis : order) {
    view.axes[axis].output_axis = extents.ndim;
    extents[extents.ndim++] = constant->layout()[axis];
  }
  const std::string key =
      fmt::format("transpose {} {}", constant->id(), to_string(Dims(order.begin(), order.end())));
  return cache_.get<Constant>(key, [&] { return viewed(constant, view, extents); });
}

ConstantPtr QuantizedEditor::scalar_constant(double value, DType dtype) const {
  return cache_.get<Constant>(fmt::format("scalar {} {}", dtype.name(), value), [&] {
    return std::make_shared<const Constant>(make_real_tensor({&value, 1}, {}, dtype));
  });
}

ValueId QuantizedEditor::add_formula(Formula formula, std::vector<ValueId> inputs, const Node& place) {
  VarType type{formula.dtype(), shape(inputs[0])};
  return add(std::make_shared<const opr::ElementwiseOp>(std::move(formula)), std::move(inputs),
             std::move(type), place);
}

ValueId QuantizedEditor::add_quantize(ValueId x, const Quantization& to, const Node& place) {
  return add_formula(
      Formula::of_quantize(to.dtype),
      {x, add_scalar(to.scale, dtype::Float32(), place), add_scalar(to.zero, dtype::Float32(), place)},
      place);
}

ValueId QuantizedEditor::add_dequantize(const Codes& x, const Node& place) {
  const auto [codes, scale, zero] = x.quantization;
  return add_formula(
      Formula::of_dequantize(codes),
      {x.value, add_scalar(scale, dtype::Float32(), place), add_scalar(zero, dtype::Float32(), place)},
      place);
}

ValueId QuantizedEditor::add_cast(ValueId x, DType to, const Node& place) {
  Formula formula;
  formula.cast(formula.input(0, dtype(x)), to);
  return add_formula(std::move(formula), {x}, place);
}

ValueId QuantizedEditor::add_maths(opr::Mode mode, ValueId x, ValueId other, const Node& place) {
  Formula formula;
  const std::array operands{formula.input(0, dtype(x)), formula.input(1, dtype(other))};
  formula.apply(mode, operands);
  return add_formula(std::move(formula), {x, other}, place);
}

}  // namespace inlay::rewrite

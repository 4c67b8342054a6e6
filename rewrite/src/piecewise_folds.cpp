#include "piecewise_folds.h"

#include <algorithm>
#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/opr/elementwise_op.h"

namespace inlay::rewrite {
namespace {

class ElementwiseRecipe final : public PieceRecipe {
 public:
  ElementwiseRecipe(OperatorPtr op, std::vector<ConstantPtr> inputs, const Backend& cpu)
      : op_(std::move(op)), inputs_(std::move(inputs)), cpu_(cpu) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    std::vector<HostTensorND> pieces;
    VarTypes types;
    for (const ConstantPtr& input : inputs_) {
      const TensorLayout& layout = input->layout();
      Box wanted(box.end() - static_cast<ptrdiff_t>(layout.ndim), box.end());
      for (size_t axis = 0; axis < layout.ndim; ++axis) {
        if (layout[axis] == 1) wanted[axis] = {};
      }
      pieces.push_back(reader.read(input, wanted));
      // A kernel may treat a constant scalar in its own way, but must treat all pieces alike.
      types.push_back({.dtype = layout.dtype,
                       .shape = to_dims(pieces.back().shape()),
                       .constant = layout.total_nr_elems() == 1 ? input : nullptr});
    }
    return evaluate(op_, types, pieces, cpu_);
  }

  std::vector<ConstantPtr> sources() const override { return inputs_; }

 private:
  OperatorPtr op_;
  std::vector<ConstantPtr> inputs_;
  const Backend& cpu_;
};

/// False for a diagonal, whose elements are no box of the source.
bool picks_a_box(const AxisView& view) {
  std::set<size_t> named;
  return std::ranges::all_of(view.axes, [&](const AxisView::Axis& axis) {
    return axis.start.is_constant() && axis.step.is_constant() &&
           (!axis.output_axis || named.insert(*axis.output_axis).second);
  });
}

}  // namespace

ConstantPtr fold_piecewise(const Program& program, const Node& node) {
  const VarType& type = program.values[node.outputs[0]].type;
  const TensorShape shape = evaluate_shape(type.shape);
  if (shape.is_empty()) return nullptr;
  std::vector<ConstantPtr> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(program.values[input].type.constant);
  if (as<opr::ElementwiseOp>(node.op))
    return make_piecewise(
        type.dtype, shape,
        std::make_shared<const ElementwiseRecipe>(node.op, std::move(inputs), *program.cpu));
  const std::optional<View> view = program.forwarding(node).view;
  if (view && std::holds_alternative<ReshapeView>(*view)) return reshaped(inputs[0], shape);
  const auto* const selection = view ? std::get_if<AxisView>(&*view) : nullptr;
  return selection && picks_a_box(*selection) ? viewed(inputs[0], *selection, shape) : nullptr;
}

}  // namespace inlay::rewrite

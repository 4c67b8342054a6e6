#include "piecewise_folds.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "constant_concats.h"
#include "encoded_folds.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/gather_ops.h"

namespace inlay::rewrite {
namespace {

/// Smaller tables, and smaller concats of plain constants, are computed whole.
constexpr size_t kLeastElements = 64 << 10;

class ElementwiseRecipe final : public PieceRecipe {
 public:
  ElementwiseRecipe(OperatorPtr op, std::vector<ConstantPtr> inputs, const Backend& cpu)
      : op_(std::move(op)), inputs_(std::move(inputs)), cpu_(cpu) {}

  /// That of the result.
  TensorShape shape() const {
    TensorShape joint;
    for (const ConstantPtr& input : inputs_) joint.ndim = std::max(joint.ndim, input->layout().ndim);
    for (size_t axis = 0; axis < joint.ndim; ++axis) joint[axis] = 1;
    for (const ConstantPtr& input : inputs_) {
      const TensorLayout& own = input->layout();
      for (size_t axis = 0; axis < own.ndim; ++axis) {
        if (own[axis] != 1) joint[joint.ndim - own.ndim + axis] = own[axis];
      }
    }
    return joint;
  }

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

  std::optional<Encoding> encoding() const override {
    // Planning asks again and again, and finding out may read zero points.
    std::call_once(has_looked_, [&] {
      if (auto found = find_encoding(as<opr::ElementwiseOp>(op_)->formula(), inputs_, shape(), cpu_))
        encoding_ = std::make_unique<const Encoding>(*std::move(found));
    });
    return encoding_ ? std::optional(*encoding_) : std::nullopt;
  }

 private:
  OperatorPtr op_;
  std::vector<ConstantPtr> inputs_;
  const Backend& cpu_;
  mutable std::once_flag has_looked_;
  mutable std::unique_ptr<const Encoding> encoding_;
};

/// Some rows of a table, which is never loaded whole.
class LookupRecipe final : public PieceRecipe {
 public:
  LookupRecipe(ConstantPtr table, ConstantPtr indices)
      : table_(std::move(table)), indices_(std::move(indices)) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const auto row_axes = box.begin() + static_cast<ptrdiff_t>(indices_->layout().ndim);
    const Box wanted(box.begin(), row_axes);
    const HostTensorND indices(CompNode(), shape_of(wanted), indices_->layout().dtype);
    reader.read_into(indices, indices_, wanted);

    Box row(row_axes, box.end());
    row.insert(row.begin(), BoxAxis());
    const TensorLayout row_layout(shape_of(row), table_->layout().dtype);
    const HostTensorND piece(CompNode(), shape_of(box), row_layout.dtype);
    const int64_t extent = table_->layout().extent(0);
    for (size_t number = 0; number < indices.shape().total_nr_elems(); ++number) {
      const int64_t index =
          load_integer(indices.raw_ptr() + number * indices.dtype().size(), indices.dtype());
      if (index < -extent || index >= extent)
        fail("gather: index {} is outside axis 0, of extent {}", index, extent);
      row[0].start = index < 0 ? index + extent : index;
      reader.read_into(
          HostTensorND::borrow(piece.raw_ptr() + number * row_layout.span().dist_byte(), row_layout), table_,
          row);
    }
    return piece;
  }

  std::vector<ConstantPtr> sources() const override { return {table_, indices_}; }

 private:
  ConstantPtr table_;
  ConstantPtr indices_;
};

/// Reading row by row is slow, and pays only if it leaves much of a large table unread.
bool picks_few_rows(const OperatorPtr& op, const std::vector<ConstantPtr>& inputs,
                    const TensorShape& result) {
  const auto* const gather = as<opr::GatherOp>(op);
  return gather && gather->picking().form == opr::Picking::Form::kSlices &&
         gather->picking().first_axis == 0 &&
         inputs[0]->layout().total_nr_elems() >= std::max(kLeastElements, 2 * result.total_nr_elems());
}

/// False for a diagonal, whose elements are no box of the source.
bool picks_a_box(const AxisView& view) {
  std::set<size_t> named;
  return std::ranges::all_of(view.axes, [&](const AxisView::Axis& axis) {
    return axis.start.is_constant() && axis.step.is_constant() &&
           (!axis.output_axis || named.insert(*axis.output_axis).second);
  });
}

}  // namespace

ConstantPtr folded(opr::Formula formula, std::vector<ConstantPtr> inputs, const Backend& cpu) {
  const DType dtype = formula.dtype();
  const auto recipe = std::make_shared<const ElementwiseRecipe>(
      std::make_shared<const opr::ElementwiseOp>(std::move(formula)), std::move(inputs), cpu);
  return make_piecewise(dtype, recipe->shape(), recipe);
}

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
  if (const auto* const concat = as<opr::ConcatOp>(node.op);
      concat && (shape.total_nr_elems() >= kLeastElements || std::ranges::any_of(inputs, is_encoded)))
    return concatenated(std::move(inputs), concat->axis(), *program.cpu);
  if (picks_few_rows(node.op, inputs, shape))
    return make_piecewise(type.dtype, shape, std::make_shared<const LookupRecipe>(inputs[0], inputs[1]));
  const std::optional<View> view = program.forwarding(node).view;
  if (view && std::holds_alternative<ReshapeView>(*view)) return reshaped(inputs[0], shape);
  const auto* const selection = view ? std::get_if<AxisView>(&*view) : nullptr;
  return selection && picks_a_box(*selection) ? viewed(inputs[0], *selection, shape) : nullptr;
}

}  // namespace inlay::rewrite

// Operators on a part of a tensor that positions and intervals pick.

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/indexing_ops.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/views.h"
#include "operator_kind.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

// Exporters write an open end as a number near the limits of int64. No extent comes close to this.
constexpr int64_t kBeyondAnyExtent = int64_t{1} << 56;

Dim from_start(const Dim& index, const Dim& extent) {
  return index + extent * inlay::min(inlay::max(-index, 0), 1);
}

/// The position that an interval's bound stands for, before it is clamped to the axis.
Dim position_of(const Dim& bound, const Dim& extent) {
  if (bound.is_constant() && bound.value() >= kBeyondAnyExtent) return extent;
  if (bound.is_constant() && bound.value() <= -kBeyondAnyExtent) return -1;
  return from_start(bound, extent);
}

// An empty interval may start anywhere, so a start is not clamped to the extent where that takes a `min`.
Dim forward_start(const Dim& begin, const Dim& extent) {
  const Dim first = inlay::max(begin, 0);
  return first.is_constant() && provably_at_least(first, extent) ? extent : first;
}

// The least of several differences, not a difference of clamps, which would not merge with the next crop's.
Dim forward_length(const Dim& begin, const Dim& end, const Dim& extent) {
  return inlay::max(inlay::min(inlay::min(end - begin, extent - begin), inlay::min(end, extent)), 0);
}

Dim backward_length(const Dim& first, const Dim& end) {
  return inlay::max(inlay::min(first - end, first + 1), 0);
}

/// The planner asks for a view many times, and simplifying the extents costs far more than the view does.
enum class Wanted { kViewAndShape, kViewAlone };

// Starts with the whole tensor, and narrows it axis by axis.
class SelectionBuilder {
 public:
  SelectionBuilder(const Dims& shape, Wanted wanted)
      : extents_(shape), wanted_(wanted), counts_(shape.begin(), shape.end()), axes_(shape.size()) {}

  void take_index(size_t axis, const Dim& index) {
    if (index.is_constant() && extents_[axis].is_constant()) {
      if (index.value() < -extents_[axis].value() || index.value() >= extents_[axis].value()) {
        fail("index {} is outside axis {}, of extent {}", index.value(), axis, extents_[axis].value());
      }
    }
    axes_[axis].start = from_start(index, extents_[axis]);
    counts_[axis].reset();
  }

  /// `least_backward_start` is -1 in Python, where a start before the axis selects nothing, and 0 in ONNX.
  void take_interval(size_t axis, const std::optional<Dim>& begin, const std::optional<Dim>& end,
                     const Dim& step, int64_t least_backward_start) {
    if (step == 0) fail("the step on axis {} is 0", axis);
    if (!step.is_constant()) return take_unknown(axis);
    const int64_t stride = std::clamp(step.value(), -kBeyondAnyExtent, kBeyondAnyExtent);
    const Dim& extent = extents_[axis];
    const auto position = [&](const std::optional<Dim>& bound, const Dim& open) {
      return bound ? position_of(*bound, extent) : open;
    };
    const Dim from = position(begin, stride > 0 ? 0 : extent - 1);
    const Dim first = stride > 0 ? forward_start(from, extent)
                                 : inlay::min(inlay::max(from, least_backward_start), extent - 1);
    axes_[axis] = {.start = first, .step = stride};
    if (wanted_ == Wanted::kViewAlone) return;
    const Dim length = stride > 0 ? forward_length(from, position(end, extent), extent)
                                  : backward_length(first, position(end, -1));
    counts_[axis] = ceil_div(length, std::abs(stride));
  }

  void take_unknown(size_t axis) { counts_[axis] = axes_[axis].start = axes_[axis].step = Dim::unknown(); }

  Selection finish() {
    Dims shape;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (!counts_[axis]) continue;
      axes_[axis].output_axis = shape.size();
      shape.push_back(*counts_[axis]);
    }
    return {{std::move(axes_)}, std::move(shape)};
  }

 private:
  const Dims& extents_;
  Wanted wanted_;
  /// Absent for a dropped axis.
  std::vector<std::optional<Dim>> counts_;
  std::vector<AxisView::Axis> axes_;
};

Selection select_by_forms(const std::vector<IndexerForm>& forms, const Dims& shape,
                          std::span<const VarType> indices, bool keeps_an_axis, Wanted wanted) {
  SelectionBuilder builder(shape, wanted);
  std::vector<bool> taken(shape.size());
  size_t next = 0;
  const auto operand_if = [&](bool present) {
    if (present && next == indices.size()) fail("an index is missing");
    return present ? std::optional(scalar_operand(indices[next++], "an index")) : std::nullopt;
  };
  for (const IndexerForm& form : forms) {
    const size_t axis = normalize_axis(form.axis, shape.size());
    if (taken[axis]) fail("axis {} is indexed twice", axis);
    taken[axis] = true;
    if (const std::optional<Dim> index = operand_if(form.has_index)) {
      builder.take_index(axis, *index);
      continue;
    }
    const std::optional<Dim> begin = operand_if(form.has_begin);
    const std::optional<Dim> end = operand_if(form.has_end);
    builder.take_interval(axis, begin, end, operand_if(form.has_step).value_or(1), -1);
  }
  if (next != indices.size()) fail("it takes {} indices, not {}", next, indices.size());
  Selection selection = builder.finish();
  if (keeps_an_axis && selection.shape.empty() && !forms.empty()) selection.shape = {1};
  return selection;
}

std::vector<IndexerForm> split_indexers(const std::vector<AxisIndexer>& indexers, SymbolVarArray& inputs) {
  const auto take = [&](SymbolVar part) {
    if (part.node()) inputs.push_back(part);
    return part.node() != nullptr;
  };
  std::vector<IndexerForm> forms;
  for (const AxisIndexer& indexer : indexers) {
    if (take(indexer.index)) {
      forms.push_back({.axis = indexer.axis, .has_index = true});
    } else {
      forms.push_back({indexer.axis, false, take(indexer.begin), take(indexer.end), take(indexer.step)});
    }
  }
  return forms;
}

class SelectingOp : public ViewOp {
 public:
  VarTypes infer(InferContext& context) const override {
    const VarType& data = context.input(0);
    return {{data.dtype, select(context.inputs(), Wanted::kViewAndShape).shape}};
  }

 protected:
  View view(std::span<const VarType> inputs, const VarType& output) const final {
    AxisView selection = select(inputs, Wanted::kViewAlone).view;
    // A step that is never taken must not multiply the stride, which a chain of crops would overflow.
    for (AxisView::Axis& axis : selection.axes) {
      if (!axis.output_axis || axis.step == 1) continue;
      const Dim& count = output.shape[*axis.output_axis];
      if (!count.is_constant() && provably_at_least(1, count)) axis.step = 1;
    }
    return selection;
  }
  virtual Selection select(std::span<const VarType> inputs, Wanted wanted) const = 0;
};

class SubtensorOp final : public SelectingOp {
 public:
  SubtensorOp(std::vector<IndexerForm> forms, bool keeps_an_axis)
      : forms_(std::move(forms)), keeps_an_axis_(keeps_an_axis) {}
  std::string_view name() const override { return "subtensor"; }
  bool takes_any_rank() const override { return true; }
  void visit_fields(Fields& fields) override {
    visit_indexers(fields, forms_);
    fields("keeps_an_axis", keeps_an_axis_);
  }

 private:
  Selection select(std::span<const VarType> inputs, Wanted wanted) const override {
    return select_by_forms(forms_, inputs[0].shape, inputs.subspan(1), keeps_an_axis_, wanted);
  }

  std::vector<IndexerForm> forms_;
  bool keeps_an_axis_;
};

// Inputs: the data, starts, ends, axes and steps.
class SliceOp final : public SelectingOp {
 public:
  std::string_view name() const override { return "slice"; }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 5, 5);
    return SelectingOp::infer(context);
  }

 private:
  Selection select(std::span<const VarType> inputs, Wanted wanted) const override {
    const Dims starts = integer_operand(inputs[1], "the starts");
    const Dims ends = integer_operand(inputs[2], "the ends");
    const Dims steps = integer_operand(inputs[4], "the steps");
    const size_t count = integer_operand(inputs[3], "the axes").size();
    if (starts.size() != count || ends.size() != count || steps.size() != count) {
      fail("its starts, ends, axes and steps must be equally many");
    }
    SelectionBuilder builder(inputs[0].shape, wanted);
    if (const std::optional<std::vector<size_t>> axes = axes_operand(inputs[3], inputs[0].rank())) {
      for (size_t i = 0; i < count; ++i) builder.take_interval((*axes)[i], starts[i], ends[i], steps[i], 0);
    } else {
      for (size_t axis = 0; axis < inputs[0].rank(); ++axis) builder.take_unknown(axis);
    }
    return builder.finish();
  }
};

class DiagonalOp final : public SelectingOp {
 public:
  DiagonalOp(size_t kept, size_t dropped) : kept_(kept), dropped_(dropped) {}
  std::string_view name() const override { return "diagonal"; }
  void visit_fields(Fields& fields) override {
    fields("kept", kept_);
    fields("dropped", dropped_);
  }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 1, 1);
    for (const size_t axis : {kept_, dropped_})
      normalize_axis(static_cast<int64_t>(axis), context.input(0).rank());
    if (kept_ == dropped_) fail("it needs two different axes");
    const Dims& shape = context.input(0).shape;
    context.require_equal(shape[kept_], shape[dropped_], "the extents of the two axes");
    return SelectingOp::infer(context);
  }

 private:
  Selection select(std::span<const VarType> inputs, Wanted) const override {
    Selection selection{.shape = inputs[0].shape};
    selection.shape.erase(selection.shape.begin() + static_cast<ptrdiff_t>(dropped_));
    for (size_t axis = 0; axis < inputs[0].rank(); ++axis) {
      const size_t followed = axis == dropped_ ? kept_ : axis;
      selection.view.axes.push_back({.output_axis = followed - (followed > dropped_ ? 1 : 0)});
    }
    return selection;
  }

  size_t kept_;
  size_t dropped_;
};

}  // namespace

OperatorKinds indexing_kinds() {
  return {OperatorKind::of<SubtensorOp>("subtensor", std::vector<IndexerForm>(), false),
          OperatorKind::of<SliceOp>("slice"), OperatorKind::of<DiagonalOp>("diagonal", 0, 1)};
}

Dim scalar_operand(const VarType& operand, std::string_view what) {
  const Dims values = integer_operand(operand, what);
  if (values.size() != 1) fail("{} must be one integer, not {}", what, operand.to_string());
  return values[0];
}

Selection SetSubtensorOp::region(std::span<const VarType> inputs) const {
  return select_by_forms(forms_, inputs[0].shape, inputs.subspan(2), true, Wanted::kViewAndShape);
}

VarTypes SetSubtensorOp::infer(InferContext& context) const {
  const VarType& target = context.input(0);
  const VarType& value = context.input(1);
  expect_same_dtype(target, value);
  const Selection part = region(context.inputs());
  if (value.rank() > part.shape.size()) fail("the value does not fit the region {}", to_string(part.shape));
  const Dims joint = context.broadcast(part.shape, value.shape);
  for (size_t axis = 0; axis < joint.size(); ++axis) {
    context.require_equal(joint[axis], part.shape[axis], "the extents of the value and the region");
  }
  for (size_t axis = 0; axis < target.rank(); ++axis) {
    const AxisView::Axis& picked = part.view.axes[axis];
    if (picked.output_axis) continue;
    context.require_at_least(picked.start, 0, "an index");
    context.require_at_least(target.shape[axis], picked.start + 1, "the indexed extent");
  }
  // A symbolic step leaves the region unknown, and with it the result, so that the run works both out.
  const bool region_follows_operands =
      std::ranges::all_of(context.inputs().subspan(2), &VarType::has_known_value);
  if (region_follows_operands && any_unknown(part.shape))
    return {{target.dtype, Dims(target.rank(), Dim::unknown())}};
  return {{target.dtype, target.shape}};
}

AxisIndexer AxisIndexer::make_index(int axis, SymbolVar index) {
  if (!index.node()) fail("the index on axis {} is an empty var", axis);
  return {.axis = axis, .index = index};
}

AxisIndexer AxisIndexer::make_interval(int axis, std::optional<SymbolVar> begin, std::optional<SymbolVar> end,
                                       std::optional<SymbolVar> step) {
  const SymbolVar absent;
  return {axis, absent, begin.value_or(absent), end.value_or(absent), step.value_or(absent)};
}

SymbolVar Subtensor::make(SymbolVar input, const IndexDesc& indexers, const OperatorNodeConfig& config) {
  SymbolVarArray inputs{input};
  std::vector<IndexerForm> forms = split_indexers(indexers, inputs);
  return make_var<SubtensorOp>(inputs, config, std::move(forms), true);
}

SymbolVar SetSubtensor::make(SymbolVar input, SymbolVar value, const IndexDesc& indexers,
                             const OperatorNodeConfig& config) {
  SymbolVarArray inputs{input, value};
  std::vector<IndexerForm> forms = split_indexers(indexers, inputs);
  return make_var<SetSubtensorOp>(inputs, config, std::move(forms));
}

SymbolVar select(SymbolVar input, int axis, SymbolVar index, const OperatorNodeConfig& config) {
  return make_var<SubtensorOp>({input, index}, config,
                               std::vector<IndexerForm>{{.axis = axis, .has_index = true}}, false);
}

SymbolVar slice(SymbolVar input, SymbolVar starts, SymbolVar ends, SymbolVar axes, SymbolVar steps,
                const OperatorNodeConfig& config) {
  Dims counting(integer_operand(starts.type(), "the starts of a slice").size());
  for (size_t i = 0; i < counting.size(); ++i) counting[i] = i;
  if (!axes.node()) axes = integers(input.graph(), counting);
  if (!steps.node()) steps = integers(input.graph(), Dims(counting.size(), 1));
  return make_var<SliceOp>({input, starts, ends, axes, steps}, config);
}

SymbolVar diagonal(SymbolVar input, int first_axis, int second_axis, const OperatorNodeConfig& config) {
  return make_var<DiagonalOp>({input}, config, normalize_axis(first_axis, input.rank()),
                              normalize_axis(second_axis, input.rank()));
}

}  // namespace inlay::opr

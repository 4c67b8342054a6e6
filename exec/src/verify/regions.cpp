#include "regions.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"

namespace inlay::exec {
namespace {

/// An axis of `extent` places, `step` bytes apart.
struct Axis {
  Dim extent;
  Dim step;
  bool operator==(const Axis&) const = default;
};

bool is_empty(const Region& region) { return std::ranges::count(region.shape, Dim(0)) > 0; }

std::vector<Axis> axes_of(const Region& region) {
  std::vector<Axis> axes;
  for (size_t axis = 0; axis < region.shape.size(); ++axis) {
    if (region.shape[axis] != 1)
      axes.push_back({region.shape[axis], region.strides[axis] * region.dtype.size()});
  }
  return axes;
}

// The fewest axes that visit the same addresses in the same order.
std::vector<Axis> merged_axes_of(const Region& region) {
  std::vector<Axis> merged;
  for (const Axis& inner : axes_of(region)) {
    if (!merged.empty() && merged.back().step == inner.step * inner.extent) {
      merged.back() = {merged.back().extent * inner.extent, inner.step};
    } else {
      merged.push_back(inner);
    }
  }
  return merged;
}

// Reaches are clamped in elements, not bytes: a proof depends on the form, and the planner's is in elements.
bool ends_below(const Region& lower, const Region& upper) {
  const auto reach = [](const Region& region, size_t axis) {
    return (region.shape[axis] - 1) * region.strides[axis];
  };
  Dim last = 0;
  for (size_t axis = 0; axis < lower.shape.size(); ++axis) last = last + max(reach(lower, axis), 0);
  Dim first = 0;
  for (size_t axis = 0; axis < upper.shape.size(); ++axis) first = first + min(reach(upper, axis), 0);
  return provably_at_least(upper.offset + first * upper.dtype.size(),
                           lower.offset + (last + 1) * lower.dtype.size());
}

bool is_selection_of(const Region& output, const AxisView& view, const Region& input) {
  Region expected{input.dtype, output.shape, Dims(output.shape.size()), input.offset};
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const AxisView::Axis& rule = view.axes[axis];
    expected.offset = expected.offset + rule.start * input.strides[axis] * input.dtype.size();
    if (rule.output_axis && output.shape[*rule.output_axis] != 1) {
      Dim& stride = expected.strides[*rule.output_axis];
      stride = stride + rule.step * input.strides[axis];
    }
  }
  return coincide(output, expected);
}

bool is_reshape_of(const Region& output, const Region& input) {
  std::vector<Axis> before = merged_axes_of(input);
  std::vector<Axis> after = merged_axes_of(output);
  // That the element counts are equal is checked before each run, and settles the outermost extent: it is
  // the other side's, or 1 where that side has no such axis.
  if (before.size() < after.size()) std::swap(before, after);
  if (before.size() > after.size()) {
    before.erase(before.begin());
  } else if (!before.empty()) {
    before.front().extent = after.front().extent;
  }
  return output.offset == input.offset && before == after;
}

}  // namespace

bool is_dense(const Region& region) {
  if (is_empty(region)) return true;
  std::vector<Axis> axes = axes_of(region);
  for (Dim filled = region.dtype.size(); !axes.empty();) {
    const auto next = std::ranges::find(axes, filled, &Axis::step);
    if (next == axes.end()) return false;
    filled = filled * next->extent;
    axes.erase(next);
  }
  return true;
}

bool is_row_major(const Region& region) {
  if (is_empty(region)) return true;
  const std::vector<Axis> axes = merged_axes_of(region);
  return axes.empty() || (axes.size() == 1 && axes[0].step == region.dtype.size());
}

bool coincide(const Region& a, const Region& b) {
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  return is_empty(a) || (a.offset == b.offset && axes_of(a) == axes_of(b));
}

bool lie_apart(const Region& a, const Region& b) {
  return is_empty(a) || is_empty(b) || ends_below(a, b) || ends_below(b, a);
}

bool is_view_of(const Region& output, const View& view, const Region& input) {
  if (is_empty(output) || (is_empty(input) && std::holds_alternative<ReshapeView>(view))) return true;
  if (const auto* selection = std::get_if<AxisView>(&view)) return is_selection_of(output, *selection, input);
  if (const auto* bytes = std::get_if<BytesView>(&view)) {
    return is_row_major(input) && is_row_major(output) && output.offset == input.offset + bytes->offset;
  }
  return is_reshape_of(output, input);
}

bool is_corner_of(const Region& region, const TensorShape& block) {
  if (region.offset != 0) return false;
  if (block.is_empty()) return true;
  if (product(region.shape) == Dim(block.total_nr_elems())) return is_row_major(region);
  if (region.shape.size() != block.ndim) return false;
  Dim stride = 1;
  for (size_t axis = block.ndim; axis-- > 0; stride = stride * block[axis]) {
    if (region.strides[axis] != stride) return false;
  }
  return true;
}

bool is_part_of(const Region& part, const Region& whole, size_t axis, const Dim& start) {
  return part.dtype == whole.dtype && part.strides == whole.strides &&
         part.offset == whole.offset + start * whole.strides[axis] * whole.dtype.size();
}

}  // namespace inlay::exec

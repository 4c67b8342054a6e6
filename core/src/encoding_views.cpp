// What becomes of the blocks of an encoding under a view.

#include <numeric>

#include "inlay/core/constant_pieces.h"

namespace inlay {
namespace {

size_t divide_up(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }

AxisView identity_view(size_t rank) {
  AxisView view;
  for (size_t axis = 0; axis < rank; ++axis) view.axes.push_back({axis});
  return view;
}

/// The same tensor with blocks of `finer` positions on one axis, which divides their present size.
Blocked refined(Blocked part, size_t axis, size_t finer) {
  const size_t repeats = part.block[axis] / finer;
  if (repeats == 1) return part;
  TensorShape shape = part.values->layout();
  size_t inner = 1;
  for (size_t later = axis + 1; later < shape.ndim; ++later) inner *= shape[later];
  const size_t outer = shape.total_nr_elems() / inner;
  AxisView repeating = identity_view(2);
  repeating.axes[1].output_axis = 2;
  shape[axis] *= repeats;
  part.values =
      reshaped(viewed(reshaped(part.values, {outer, inner}), repeating, {outer, repeats, inner}), shape);
  part.block[axis] = finer;
  return part;
}

/// Some neighbouring axes, [begin, end).
struct Axes {
  size_t begin = 0;
  size_t end = 0;
};

/// How many neighbours in row-major order on these axes share a value. Absent if a block is no such run.
std::optional<size_t> run_length(const Blocked& part, const TensorShape& shape, Axes axes) {
  size_t length = 1;
  bool is_open = true;
  bool is_ragged = false;
  for (size_t axis = axes.end; axis-- > axes.begin;) {
    if (shape[axis] == 1) continue;
    const size_t block = part.is_uniform(axis) ? shape[axis] : part.block[axis];
    if (is_ragged || (!is_open && block > 1)) return std::nullopt;
    length *= block;
    is_open = block == shape[axis];
    is_ragged = shape[axis] % block != 0;
  }
  return length;
}

/// Sets the block on these axes to a run of this length. False if no block is one.
bool set_run(TensorShape& block, const TensorShape& shape, Axes axes, size_t length) {
  bool is_ragged = false;
  for (size_t axis = axes.end; axis-- > axes.begin;) {
    block[axis] = std::min(length, shape[axis]);
    if (shape[axis] == 1) continue;
    if (is_ragged || length % block[axis] != 0) return false;
    length /= block[axis];
    is_ragged = shape[axis] % block[axis] != 0;
  }
  return true;
}

}  // namespace

Blocked viewed(const Blocked& source, const AxisView& view, const TensorShape& shape) {
  Blocked part = source;
  // Axes that the view does not name repeat the data.
  TensorShape block = shape;
  AxisView coarse = view;
  for (size_t axis = 0; axis < view.axes.size(); ++axis) {
    const auto& [output_axis, start, step] = view.axes[axis];
    const auto first = static_cast<size_t>(start.value());
    if (part.is_uniform(axis)) {
      coarse.axes[axis] = {};
      continue;
    }
    if (output_axis && step != 0 && shape[*output_axis] > 1) {
      part = refined(part, axis, step == 1 ? std::gcd(first, part.block[axis]) : 1);
      block[*output_axis] = std::min(part.block[axis], shape[*output_axis]);
    }
    coarse.axes[axis].start = first / part.block[axis];
  }
  TensorShape extents = shape;
  for (size_t axis = 0; axis < shape.ndim; ++axis) extents[axis] = divide_up(shape[axis], block[axis]);
  return {viewed(part.values, coarse, extents), part.type, block};
}

std::optional<Blocked> reshaped(const Blocked& source, const TensorShape& from, const TensorShape& to) {
  TensorShape block = to;
  // The axes of both shapes fall into groups with equal element counts.
  for (Axes old_axes, new_axes; new_axes.end < to.ndim;) {
    old_axes.begin = old_axes.end;
    new_axes.begin = new_axes.end;
    for (size_t count = to[new_axes.end++], old_count = 1; count != old_count;)
      old_count < count ? old_count *= from[old_axes.end++] : count *= to[new_axes.end++];
    const std::optional<size_t> length = run_length(source, from, old_axes);
    if (!length || !set_run(block, to, new_axes, *length)) return std::nullopt;
  }
  TensorShape extents = to;
  for (size_t axis = 0; axis < to.ndim; ++axis) extents[axis] = divide_up(to[axis], block[axis]);
  const bool is_same = extents == TensorShape(source.values->layout());
  return Blocked{is_same ? source.values : reshaped(source.values, extents), source.type, block};
}

Blocked broadcast(const Blocked& source, const TensorShape& from, const TensorShape& to) {
  if (from == to) return source;
  AxisView view;
  for (size_t axis = 0; axis < from.ndim; ++axis)
    view.axes.push_back(from[axis] == 1 ? AxisView::Axis() : AxisView::Axis{to.ndim - from.ndim + axis});
  return viewed(source, view, to);
}

}  // namespace inlay

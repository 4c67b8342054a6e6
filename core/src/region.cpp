#include "inlay/core/region.h"

#include <algorithm>
#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"

namespace inlay {
namespace {

bool is_certainly_empty(std::span<const Dim> shape) {
  return std::ranges::any_of(shape, [](const Dim& extent) { return extent == 0; });
}

Dims dense_strides(const Dims& shape, AxisOrder order) {
  Dims strides(shape.size());
  if (is_certainly_empty(shape)) return strides;
  const std::vector<size_t> axes = axes_in_memory_order(shape.size(), order);
  Dim step = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    strides[*axis] = step;
    step = step * shape[*axis];
  }
  return strides;
}

std::optional<Region> viewed_region(const Region& input, const View& view, const VarType& output) {
  Region result{output.dtype, output.shape, Dims(output.rank()), input.offset};
  if (const auto* selection = std::get_if<AxisView>(&view)) {
    for (size_t axis = 0; axis < selection->axes.size(); ++axis) {
      const auto& [output_axis, start, step] = selection->axes[axis];
      result.offset = result.offset + start * input.strides[axis] * input.dtype.size();
      // The step of a single element may be huge, and is never taken.
      if (!output_axis || output.shape[*output_axis] == 1 || output.shape[*output_axis] == 0) continue;
      result.strides[*output_axis] = result.strides[*output_axis] + step * input.strides[axis];
    }
  } else if (const auto* bytes = std::get_if<BytesView>(&view)) {
    if (!input.is_contiguous()) return std::nullopt;
    result.strides = dense_strides(output.shape, AxisOrder::kRowMajor);
    result.offset = input.offset + bytes->offset;
  } else if (!reshape_strides(input.shape, input.strides, output.shape, result.strides)) {
    return std::nullopt;
  }
  return result;
}

}  // namespace

std::vector<size_t> axes_in_memory_order(size_t rank, AxisOrder order) {
  std::vector<size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (order == AxisOrder::kChannelsLast && rank > 2)
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

Region Region::dense(const VarType& type, AxisOrder order) {
  return {type.dtype, type.shape, dense_strides(type.shape, order), 0};
}

Region Region::within(const VarType& type, const Dims& capacity) {
  if (product(type.shape) == product(capacity)) return dense(type);
  return {type.dtype, type.shape, dense_strides(capacity, AxisOrder::kRowMajor), 0};
}

bool Region::has_layout_of(const Region& other) const {
  if (dtype != other.dtype || shape != other.shape) return false;
  if (is_certainly_empty(shape)) return true;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

bool Region::is_contiguous() const { return has_layout_of(dense({dtype, shape})); }

TensorLayout Region::evaluate(const DimValues& values) const {
  TensorLayout layout;
  static_cast<TensorShape&>(layout) = evaluate_shape(shape, values);
  layout.dtype = dtype;
  for (size_t axis = 0; axis < shape.size(); ++axis) layout.stride[axis] = strides[axis].evaluate(values);
  return layout;
}

// Works from the last axis to the first. Old axes that follow one another in memory form a run, which
// new axes may split in any way; no new axis may span two runs.
bool reshape_strides(std::span<const Dim> shape, std::span<const Dim> strides, std::span<const Dim> new_shape,
                     std::span<Dim> new_strides) {
  std::ranges::fill(new_strides, 0);
  if (is_certainly_empty(shape)) return true;
  size_t old_axes = shape.size();
  size_t new_axes = new_shape.size();
  const auto skip_ones = [&] {
    while (old_axes > 0 && shape[old_axes - 1] == 1) --old_axes;
  };
  for (skip_ones(); old_axes > 0;) {
    const Dim& step = strides[old_axes - 1];
    Dim run = 1;
    for (; old_axes > 0 && strides[old_axes - 1] == step * run; skip_ones()) run = run * shape[--old_axes];
    if (run == 1) return false;  // An unknown stride.
    Dim covered = 1;
    while (new_axes > 0 && (old_axes == 0 || covered != run)) {
      new_strides[--new_axes] = step * covered;
      covered = covered * new_shape[new_axes];
    }
    // The last run takes what is left, as the element counts are known to be equal.
    if (old_axes > 0 && covered != run) return false;
  }
  return true;
}

std::optional<Region> apply_view(const Region& input, const View& view, const VarType& output) {
  try {
    std::optional<Region> result = viewed_region(input, view, output);
    if (!result || !is_short(result->offset) || !std::ranges::all_of(result->strides, is_short))
      return std::nullopt;
    return result;
  } catch (const InvalidArgument&) {
    return std::nullopt;  // A stride or an offset overflows, as those of an empty or one-element axis may.
  }
}

std::optional<DeviceTensorND> apply_view(const DeviceTensorND& input, const View& view,
                                         const TensorShape& shape, DType dtype, const DimValues& values) {
  TensorLayout layout(shape, dtype);
  if (shape.is_empty()) return input.sub(layout);
  if (const auto* bytes = std::get_if<BytesView>(&view)) {
    if (!input.layout().is_contiguous()) return std::nullopt;
    return input.sub(layout, bytes->offset.evaluate(values));
  }
  const auto* selection = std::get_if<AxisView>(&view);
  if (!selection) {
    const std::optional<TensorLayout> reshaped = input.layout().try_reshape(shape);
    return reshaped ? std::optional(input.sub(*reshaped)) : std::nullopt;
  }
  std::ranges::fill(layout.stride, 0);
  ptrdiff_t first = 0;
  for (size_t axis = 0; axis < selection->axes.size(); ++axis) {
    const auto& [output_axis, start, step] = selection->axes[axis];
    const ptrdiff_t stride = input.layout().stride[axis];
    first += start.evaluate(values) * stride;
    if (output_axis && shape[*output_axis] > 1) layout.stride[*output_axis] += step.evaluate(values) * stride;
  }
  return input.sub(layout, first * static_cast<ptrdiff_t>(dtype.size()));
}

}  // namespace inlay

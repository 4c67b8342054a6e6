#include "inlay/core/slice.h"

#include <algorithm>

#include "checked_math.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay {
namespace {

std::string text_of(std::optional<ptrdiff_t> position) { return position ? std::to_string(*position) : ""; }

}  // namespace

SubTensorSpec SubTensorSpec::make_from_offset_elem(const TensorLayout& layout, ptrdiff_t offset_elem) {
  SubTensorSpec spec;
  spec.layout_ = layout;
  spec.offset_elem_ = offset_elem;
  return spec;
}

ptrdiff_t SubTensorSpec::offset_byte() const {
  return checked_mul(offset_elem_, static_cast<int64_t>(layout_.dtype.size()));
}

void SubTensorSpec::merge_with(const SubTensorSpec& inner) {
  if (inner.layout_.dtype != layout_.dtype) {
    fail("a {} subtensor has no {} part", layout_.dtype.name(), inner.layout_.dtype.name());
  }
  offset_elem_ = checked_add(offset_elem_, inner.offset_elem_);
  layout_ = inner.layout_;
}

SubTensorSpec Slice::apply(TensorLayout layout, int axis) const {
  const size_t sliced = normalize_axis(axis, layout.ndim);
  if (step_ == 0) fail("the step of the slice on axis {} is 0", axis);
  const int64_t extent = layout.extent(sliced);
  const bool ascends = step_ > 0;
  // A descending slice starts at the last element and stops before the first.
  const int64_t lowest = ascends ? 0 : -1;
  const int64_t highest = lowest + extent;
  const auto locate = [&](std::optional<ptrdiff_t> given, int64_t if_absent, int64_t least) {
    if (!given || (extent == 0 && !is_scalar_idx_)) return if_absent;
    const int64_t position = *given < 0 ? *given + extent : *given;
    if (position < least || (is_scalar_idx_ && position > highest)) {
      fail("the slice {}:{}:{} is outside axis {} of the shape {}", text_of(begin_), text_of(end_), step_,
           axis, layout.to_string());
    }
    return std::min(position, highest);
  };
  const int64_t first = locate(begin_, ascends ? lowest : highest, 0);
  const int64_t stop = locate(end_, ascends ? highest : lowest, lowest);
  const bool has_elements = ascends ? first < stop : first > stop;
  const int64_t count = has_elements ? (stop - first - (ascends ? 1 : -1)) / step_ + 1 : 0;

  const int64_t offset = checked_mul(first, layout.stride[sliced]);
  layout[sliced] = static_cast<size_t>(count);
  if (count > 1) layout.stride[sliced] = checked_mul(layout.stride[sliced], step_);
  return SubTensorSpec::make_from_offset_elem(layout, layout.is_empty() ? 0 : offset);
}

}  // namespace inlay

#include "stack.h"

#include <algorithm>
#include <utility>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

TensorShape stacked(size_t count, const TensorShape& row) {
  TensorShape shape;
  shape.ndim = row.ndim + 1;
  shape[0] = count;
  for (size_t axis = 0; axis < row.ndim; ++axis) shape[axis + 1] = row[axis];
  return shape;
}

}  // namespace

Stack Stack::inside(const DeviceTensorND& output) {
  TensorShape row;
  row.ndim = output.shape().ndim - 1;
  for (size_t axis = 0; axis < row.ndim; ++axis) row[axis] = output.shape(axis + 1);
  Stack stack;
  stack.room_ = output;
  stack.row_ = TensorLayout(row, output.dtype());
  return stack;
}

Stack Stack::growing(const DeviceTensorND& like) {
  Stack stack;
  stack.room_ = DeviceTensorND(like.comp_node(), like.dtype());
  stack.can_grow_ = true;
  return stack;
}

DeviceTensorND Stack::next_row() {
  if (!row_) return DeviceTensorND(room_.comp_node(), room_.dtype());
  if (count_ == room_.shape(0)) {
    if (!can_grow_) fail("it runs more than the {} iterations that were planned", count_);
    const DeviceTensorND rows = whole();
    room_ = DeviceTensorND(room_.comp_node(), stacked(2 * count_, *row_), room_.dtype());
    copy_elements(whole(), rows);
  }
  return room_.sub(*row_, static_cast<ptrdiff_t>(count_ * row_->span().dist_byte()));
}

void Stack::push(const DeviceTensorND& row) {
  if (!row_) {
    row_ = row.layout();
    room_ = row.sub({stacked(1, *row_), row.dtype()}, 0);
  } else if (!row.shape().eq_shape(*row_)) {
    fail("a scanned value must keep its shape {}, but is {} in iteration {}", TensorShape(*row_).to_string(),
         row.shape().to_string(), count_);
  }
  ++count_;
}

DeviceTensorND Stack::whole() const { return room_.sub({stacked(count_, row_.value()), room_.dtype()}, 0); }

}  // namespace inlay::exec

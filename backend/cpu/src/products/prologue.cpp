#include "products/prologue.h"

#include "formulas/formula_rewrites.h"

namespace inlay::cpu {

Prologue::Prologue(const opr::ProductOp::Prologue& description)
    : data_slot_(description.data_input + 1), operand_count_(description.operand_count) {
  opr::Formula rest = streamlined(description.formula, dtype::Float32(), {}, opr::Formula::kMaxInputs);
  interpreter_ = Interpreter(rest);
  const Shortcut shortcut = Shortcut::take_from(rest, description.data_input);
  if (is_just_input(rest, description.data_input)) shortcut_ = shortcut;
}

Prologue::Bound::Bound(const Prologue& prologue, std::span<const DeviceTensorND* const> inputs,
                       ptrdiff_t channel_stride)
    : prologue_(prologue), channel_stride_(channel_stride) {
  size_t slot = 1;
  for (const DeviceTensorND* operand : inputs.last(prologue.operand_count_)) {
    if (slot == prologue.data_slot_) ++slot;
    operands_.origin[slot] = operand->raw_ptr();
    // No axis but the channels' has an extent above 1, so no other has a stride here.
    for (size_t axis = 0; axis < operand->layout().ndim; ++axis) {
      operands_.columns.step[slot] +=
          stride_of(operand->layout(), axis) * static_cast<ptrdiff_t>(operand->dtype().size());
    }
    ++slot;
  }
  takes_shortcut_ = channel_stride == 1 && prologue.shortcut_ && prologue.shortcut_->suits(operands_.columns);
}

void Prologue::Bound::apply(std::span<const float* const> rows, Interval channels, float* values) const {
  // Rows lie at even distances, except where a strided window goes on to the next line.
  for (int64_t first = 0, end = 1; first < std::ssize(rows); first = end++) {
    const ptrdiff_t distance = end < std::ssize(rows) ? rows[end] - rows[first] : 0;
    while (end < std::ssize(rows) && rows[end] - rows[end - 1] == distance) ++end;
    apply(Plane::of(rows[first], distance, channel_stride_),
          Plane::of(values + first * channels.size(), channels.size()), end - first, channels);
  }
}

void Prologue::Bound::apply(const Plane& data, const Plane& values, int64_t rows, Interval channels) const {
  SlotRect block = operands_;
  block.columns.advance(block.origin, channels.begin);
  if (takes_shortcut_) {
    Destination destination{values.row<float>(0), values.row_stride / kFloatBytes};
    prologue_.shortcut_->attach(destination, block);
    return kernels_.deliver({data.row<float>(0), data.row_stride / kFloatBytes, rows, channels.size()},
                            destination);
  }
  for (const auto& [slot, plane] : {std::pair(size_t{0}, values), std::pair(prologue_.data_slot_, data)}) {
    block.origin[slot] = plane.data;
    block.rows.step[slot] = plane.row_stride;
    block.columns.step[slot] = plane.column_stride;
  }
  block.rows.extent = rows;
  block.columns.extent = channels.size();
  prologue_.interpreter_.run(block);
}

}  // namespace inlay::cpu

#include "products/prologue.h"

namespace inlay::cpu {

Prologue::Prologue(const opr::ProductOp::Prologue& description)
    : interpreter_(description.formula),
      data_slot_(description.data_input + 1),
      operand_count_(description.operand_count) {
  opr::Formula rest = description.formula;
  const Shortcut shortcut = Shortcut::take_from(rest, description.data_input);
  if (is_just_input(rest, description.data_input)) shortcut_ = shortcut;
}

Prologue::Bound::Bound(const Prologue& prologue, std::span<const DeviceTensorND* const> inputs,
                       ptrdiff_t channel_stride)
    : prologue_(prologue) {
  size_t slot = 1;
  for (const DeviceTensorND* operand : inputs.last(prologue.operand_count_)) {
    if (slot == prologue.data_slot_) ++slot;
    operands_.origin[slot] = operand->raw_ptr();
    // No axis but the channels' has an extent above 1, so no other has a stride here.
    for (size_t axis = 0; axis < operand->layout().ndim; ++axis) {
      operands_.columns.step[slot] += stride_of(operand->layout(), axis) * kFloatBytes;
    }
    ++slot;
  }
  operands_.columns.step[0] = kFloatBytes;
  operands_.columns.step[prologue.data_slot_] = channel_stride * kFloatBytes;
  takes_shortcut_ = channel_stride == 1 && prologue.shortcut_ && prologue.shortcut_->suits(operands_.columns);
}

void Prologue::Bound::apply(std::span<const float* const> rows, Interval channels, float* values) const {
  SlotRect block = operands_;
  block.columns.advance(block.origin, channels.begin);
  block.columns.extent = channels.size();
  block.rows.step[0] = channels.size() * kFloatBytes;
  // Rows lie at even distances, except where a strided window goes on to the next line.
  for (int64_t first = 0, end = 1; first < std::ssize(rows); first = end++) {
    const ptrdiff_t distance = end < std::ssize(rows) ? rows[end] - rows[first] : 0;
    while (end < std::ssize(rows) && rows[end] - rows[end - 1] == distance) ++end;
    Destination destination{values + first * channels.size(), channels.size()};
    if (takes_shortcut_) {
      prologue_.shortcut_->attach(destination, block);
      kernels_.deliver({rows[first], distance, end - first, channels.size()}, destination);
      continue;
    }
    block.origin[0] = reinterpret_cast<std::byte*>(destination.data);
    block.origin[prologue_.data_slot_] = reinterpret_cast<std::byte*>(const_cast<float*>(rows[first]));
    block.rows.step[prologue_.data_slot_] = distance * kFloatBytes;
    block.rows.extent = end - first;
    prologue_.interpreter_.run(block);
  }
}

}  // namespace inlay::cpu

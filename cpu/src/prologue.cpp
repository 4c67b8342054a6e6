#include "prologue.h"

namespace inlay::cpu {

Prologue::Prologue(const Interpreter& interpreter, const opr::ProductOp::Prologue& description,
                   const KernelContext& context)
    : interpreter_(interpreter), data_slot_(description.data_input + 1) {
  size_t slot = 1;
  for (const DeviceTensorND* operand : context.inputs.last(description.operand_count)) {
    if (slot == data_slot_) ++slot;
    operands_.origin[slot] = operand->raw_ptr();
    // No axis but the channels' has an extent above 1, so no other has a stride here.
    for (size_t axis = 0; axis < operand->layout().ndim; ++axis) {
      operands_.columns.strides[slot] += stride_of(operand->layout(), axis) * kFloatBytes;
    }
    ++slot;
  }
}

void Prologue::apply(ProductTile& tile, int64_t rows, Interval channels, float* spare,
                     TapRows& pointers) const {
  const TapRows& inputs = tile.taps.front();
  Block block = operands_;
  block.columns.advance(block.origin, channels.begin);
  block.columns.extent = channels.size();
  block.columns.strides[0] = kFloatBytes;
  block.columns.strides[data_slot_] = tile.channel_stride * kFloatBytes;
  block.rows.strides[0] = channels.size() * kFloatBytes;
  // Rows lie at even distances, except where a strided window goes on to the next line.
  for (int64_t first = 0, end = 1; first < rows; first = end++) {
    const ptrdiff_t distance = end < rows ? inputs[end] - inputs[first] : 0;
    while (end < rows && inputs[end] - inputs[end - 1] == distance) ++end;
    block.origin[0] = reinterpret_cast<std::byte*>(spare + first * channels.size());
    block.origin[data_slot_] = reinterpret_cast<std::byte*>(const_cast<float*>(inputs[first]));
    block.rows.strides[data_slot_] = distance * kFloatBytes;
    block.rows.extent = end - first;
    interpreter_.run(block);
  }
  for (int64_t row = 0; row < rows; ++row) pointers[row] = spare + row * channels.size();
  tile.taps = {&pointers, 1};
  tile.channel_stride = 1;
}

}  // namespace inlay::cpu

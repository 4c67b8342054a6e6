#pragma once

// A sequence exists only while a model is imported. The graph gets plain tensors, which are planned as any
// are.

#include <memory>
#include <optional>
#include <span>

#include "inlay/opr/symbol_var.h"

namespace inlay::onnx {

class Sequence;
using SequencePtr = std::shared_ptr<const Sequence>;

/// Any sequence of tensors of one rank as three vectors, which a loop can carry and a branch can give.
struct PackedSequence {
  /// The elements of all tensors, one tensor after the other.
  SymbolVar elements;
  /// Where each tensor starts in `elements`, and then where the last one ends.
  SymbolVar offsets;
  /// The shapes of all tensors, one after the other.
  SymbolVar extents;
  /// Absent as long as no tensor has been seen.
  std::optional<size_t> rank;

  SymbolVarArray vars() const { return {elements, offsets, extents}; }
  static constexpr size_t kVars = 3;
};

/// Positions are integer vars of rank 0, and count from the end if they are negative.
class Sequence {
 public:
  virtual ~Sequence() = default;

  /// An int64 vector of one.
  virtual SymbolVar length() const = 0;
  virtual SymbolVar at(SymbolVar position) const = 0;
  /// An empty handle stands for the end, and in `erased` for the last tensor.
  virtual SequencePtr inserted(SymbolVar tensor, SymbolVar position) const = 0;
  virtual SequencePtr erased(SymbolVar position) const = 0;
  /// Along an axis that the tensors have, or along a new one.
  virtual SymbolVar joined(int axis, bool is_new_axis) const = 0;
  virtual PackedSequence packed() const = 0;
};

SequencePtr list_sequence(Graph& graph, DType dtype, SymbolVarArray tensors);
SequencePtr packed_sequence(const PackedSequence& packed);
/// The parts of `whole` along an axis. `sizes` has each part's size, or one size for all but the last;
/// without it the parts have size 1, and may lose the axis.
SequencePtr split_sequence(SymbolVar whole, size_t axis, SymbolVar sizes, bool keeps_axis);

/// For tensors that differ only in the extent of one axis: where each row of their join along that axis lies
/// among their packed rows. A row is all that follows the axis. `outer` is the product of the extents before
/// it, and `bounds` has where each tensor starts on it and where the last ends. The result is (outer,
/// extent).
SymbolVar packed_rows(SymbolVar outer, SymbolVar bounds);

/// The position in [0, length), as a vector of one. A run fails if there is none.
SymbolVar checked_position(SymbolVar position, SymbolVar length);

}  // namespace inlay::onnx

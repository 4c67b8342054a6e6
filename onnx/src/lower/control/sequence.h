#pragma once

// A sequence exists only while a model is imported: the graph gets plain tensors, which are planned like all
// others. It has one of three forms: a list of vars, the parts of one var, or packed.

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

/// Positions are int64 vars of rank 0, and count from the end if they are negative.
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

/// Maps between tensors that are packed one after the other, and their join along an axis. A row is all that
/// follows that axis. `outer` is the product of the extents before the axis, and `bounds` has where each
/// tensor starts on the axis and where the last one ends. The result, (outer, joined extent), has the place
/// of each row of the join among the packed rows. For tensors of (2, 1) and (2, 2), joined along axis 1:
///
///     packed: a0 a1 b00 b01 b10 b11      join: a0 b00 b01      result: 0 2 3
///                                              a1 b10 b11              1 4 5
SymbolVar packed_rows(SymbolVar outer, SymbolVar bounds);

/// The position in [0, length), as a vector of one. A run fails if there is none.
SymbolVar checked_position(SymbolVar position, SymbolVar length);
/// A packed sequence has one rank.
[[noreturn]] void refuse_mixed_ranks();

}  // namespace inlay::onnx

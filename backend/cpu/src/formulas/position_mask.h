#pragma once

#include <optional>

#include "indexing/slots.h"

namespace inlay::cpu {

/// A formula that picks between two inputs by comparing two others, which are int64: a triangular, a
/// padding or a one-hot mask. Where one of those ascends along the columns and the other is fixed in each
/// row, a row is three copies.
class PositionMask {
 public:
  /// Absent for any other formula.
  static std::optional<PositionMask> recognise(const opr::Formula& formula);

  /// Whether the block's positions have the strides of a mask.
  bool suits(const SlotRect& block) const;
  /// False, with nothing written, if the block's positions are of another kind.
  bool try_run(const SlotRect& block) const;

 private:
  /// `left < right`, `left <= right` or `left == right`.
  size_t left_slot_ = 0;
  size_t right_slot_ = 0;
  opr::Mode comparison_ = opr::Mode::EQ;
  /// What is picked where the comparison holds, and where it does not.
  std::array<opr::Formula::Term, 2> choices_;
};

}  // namespace inlay::cpu

#pragma once

// Looking through the nodes in front of an attention, so that it reads the projections where they lie.

#include "rearrangement.h"

namespace inlay::rewrite {

/// A value with its axes in another order.
struct Transposed {
  ValueId value;
  Permutation order;
};

struct Lookthrough {
  /// Where scalings are collected; null if they must stay.
  float* scale = nullptr;
  /// Whether neighbours on a batch axis that repeat one matrix may be that matrix, once.
  bool groups = false;
};

/// `id` as a transposition of the earliest value that will do, whose axes may have been split.
Transposed trace_operand(Editor& editor, ValueId id, Lookthrough allowed, const Node& place);

/// The same view of the halves that `id` was widened from, or `id` if it is no view of such a cast.
ValueId before_widening(Editor& editor, ValueId id, const Node& place);

}  // namespace inlay::rewrite

#pragma once

#include "outline.h"

namespace inlay::plan {

struct LoopChoice {
  Stretch stretch;
  Stride stride;
};

/// The sketch's program with a `LoopOp` for each choice. They are in order, and their stretches apart.
Program build_loops(const Sketch& sketch, std::span<const LoopChoice> choices, BoundMethod bound_method);

/// A stage and an operand from outside the loop that its whole result may be written over.
struct LoopOverwrite {
  size_t stage = 0;
  ValueId value = 0;
};
std::vector<LoopOverwrite> find_overwrites(const Sketch& sketch, const Stretch& stretch,
                                           const Outline& outline, std::span<const Pace> paces);

}  // namespace inlay::plan

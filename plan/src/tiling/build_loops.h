#pragma once

#include "outline.h"

namespace inlay::plan {

struct LoopChoice {
  Stretch stretch;
  Stride stride;
};

/// The sketch's program with a `LoopOp` for each choice. They are in order, and their stretches apart.
Program build_loops(const Sketch& sketch, std::span<const LoopChoice> choices, BoundMethod bound_method);

}  // namespace inlay::plan

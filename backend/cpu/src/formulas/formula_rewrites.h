#pragma once

#include <span>

#include "inlay/core/operator.h"
#include "inlay/opr/formula.h"

namespace inlay::cpu {

/// The same maths in a form that runs faster: inputs that are constants of one float32 element become
/// constant terms, and SiLU and GELU one term each. `inputs[0]` is the formula's input `first`.
opr::Formula streamlined(opr::Formula formula, std::span<const VarType> inputs, size_t first = 0);

/// Only the terms that the last one needs.
opr::Formula without_dead_terms(const opr::Formula& formula);

}  // namespace inlay::cpu

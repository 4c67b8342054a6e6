#pragma once

#include <span>

#include "inlay/core/operator.h"
#include "inlay/opr/formula.h"

namespace inlay::cpu {

/// The same maths in a form that runs faster: halves are computed in float32, inputs that are float constants
/// of one element become constant terms, and SiLU, GELU and hard swish one term each. `inputs[0]` is the
/// formula's input `first`. The formula's result is cast to `result`.
opr::Formula streamlined(const opr::Formula& formula, DType result, std::span<const VarType> inputs,
                         size_t first = 0);

/// Only the terms that the last one needs.
opr::Formula without_dead_terms(const opr::Formula& formula);

}  // namespace inlay::cpu

#pragma once

#include "inlay/core/operator.h"

namespace inlay::cpu {

/// The inputs that the CPU's kernel for a built-in operator can write its output over.
std::vector<MayOverwrite> possible_overwrites(const Operator& op, size_t input_count);

}  // namespace inlay::cpu

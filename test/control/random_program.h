#pragma once

// A random program with branches, loops and data-dependent shapes, in two forms: as a graph, and as plain
// C++. All its numbers are small and whole, so the two must agree exactly.

#include "control/fixture.h"

namespace inlay::test {

/// Every tensor of a program is a float32 matrix with so many columns.
constexpr size_t kColumns = 4;

SymbolVarArray build_random_program(uint32_t seed, const SymbolVarArray& inputs);
/// Inputs and results are in row-major order.
std::vector<Floats> interpret_random_program(uint32_t seed, const std::vector<Floats>& inputs);

Floats random_whole_numbers(size_t rows, uint32_t seed);

}  // namespace inlay::test

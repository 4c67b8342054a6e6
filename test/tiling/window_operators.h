#pragma once

// Operators of the kind that a user writes, with and without windows.

#include "inlay/opr/symbol_var.h"

namespace inlay::test {

/// `x[row - 2] + row / height * x[row] - x[row + 1]` along axis 2 of an image, with zeros outside. It takes
/// contiguous tensors and a workspace.
SymbolVar blur_rows(SymbolVar x, bool declares_windows = true);

/// The sum of squares along axis 2, which stays.
SymbolVar row_energy(SymbolVar x);

}  // namespace inlay::test

#pragma once

// Operators of the kind that a user writes, with and without windows.

#include "inlay/opr/symbol_var.h"

namespace inlay::test {

/// `x[row - 2] + row / height * x[row] - x[row + 1]` along axis 2 of an image, with zeros outside. It takes
/// contiguous tensors and a workspace.
SymbolVar blur_rows(SymbolVar x, bool declares_windows = true);

/// The sum of squares along axis 2, which stays.
SymbolVar row_energy(SymbolVar x);

/// How `sum_windows` reads one input.
struct WindowRead {
  SymbolVar input;
  InputWindow window;
  /// If not, each piece gets all of the input.
  bool is_declared = true;
};

/// A sum of each row's windows, weighted by their positions. The windows are on one axis, on which the result
/// has `extent`; on the others all tensors agree. It throws if a piece lacks a row.
SymbolVar sum_windows(const std::vector<WindowRead>& reads, const Dim& extent);

}  // namespace inlay::test

#pragma once

// Where the tensors of a kernel's call lie in the whole ones, when the call may be for a tile.

#include "inlay/core/kernel.h"
#include "inlay/opr/window_axis.h"

namespace inlay::opr {

/// Of input 0 and the output, on one axis.
struct Places {
  Piece::Place input;
  Piece::Place output;

  static Places on(const KernelContext& context, size_t axis);
};

/// The explicit pads that the tensors of this call have on `axis`. A tile's pads may be negative.
WindowAxis window_in(const KernelContext& context, size_t axis, const WindowAxis& window, int64_t taps);

}  // namespace inlay::opr

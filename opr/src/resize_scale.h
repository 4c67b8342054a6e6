#pragma once

// What a scale of Resize does to an extent, and to the positions along it.

#include "inlay/opr/resize_op.h"

namespace inlay::opr {

/// The small fraction that a float32 scale stands for, such as 1/3 or 7/10, or else the scale over 1.
/// Throws unless the scale is positive and below 2^31.
ResizeOp::Scale as_fraction(double scale);

/// The floor of the float32 product. Unknown for a symbolic extent where no expression gives that.
Dim scaled_extent(const Dim& extent, double scale);

/// Throws if the extent is too large.
Dim truncated_extent(double extent);

}  // namespace inlay::opr

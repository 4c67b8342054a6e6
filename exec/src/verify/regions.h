#pragma once

// The verifier's own geometry. It works on expressions, so what it shows holds for every allowed size.

#include "inlay/core/region.h"

namespace inlay::exec {

/// Whether the elements fill one range, each in a place of its own.
bool is_dense(const Region& region);
/// Whether they do so in row-major order.
bool is_row_major(const Region& region);
/// Whether both have one shape and put each element in the same place.
bool coincide(const Region& a, const Region& b);
/// Whether one lies wholly below the other.
bool lie_apart(const Region& a, const Region& b);
/// Whether each element of `output` is the element of `input` that `view` says.
bool is_view_of(const Region& output, const View& view, const Region& input);

/// Whether `part` is the elements of `whole` from `start` on along `axis`. That their other extents are
/// equal is checked before each run.
bool is_part_of(const Region& part, const Region& whole, size_t axis, const Dim& start);

/// Whether the region starts a row-major block of that shape on each axis, or is the whole block reshaped.
bool is_corner_of(const Region& region, const TensorShape& block);

}  // namespace inlay::exec

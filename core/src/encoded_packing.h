#pragma once

#include "inlay/core/packing.h"

namespace inlay {

/// The encoding from which `packing` is filled, in the shape of a `PackedOrder`.
Encoding encoding_to_pack(const ConstantPtr& weights, const Packing& packing);

/// Writes all the words of a slice.
void pack_encoded(const Encoding& encoding, const Packing& packing, const WeightSlice& slice,
                  std::byte* target, PieceReader& reader);

}  // namespace inlay

#pragma once

#include "inlay/core/constant_pieces.h"
#include "inlay/core/kernel.h"
#include "inlay/opr/formula.h"

namespace inlay::rewrite {

/// The encoding that a formula of constants spells, if it does: casts, zero points, scales and offsets,
/// in that order, on elements of fewer than 32 bits.
std::optional<Encoding> find_encoding(const opr::Formula& formula, std::span<const ConstantPtr> inputs,
                                      const TensorShape& shape, const Backend& cpu);

}  // namespace inlay::rewrite

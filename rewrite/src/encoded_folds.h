#pragma once

#include "inlay/core/constant_pieces.h"
#include "inlay/core/kernel.h"
#include "inlay/opr/formula.h"

namespace inlay::rewrite {

/// In elements. Holding a smaller constant in an encoding is a gain that nobody can measure.
inline constexpr size_t kLeastWorthEncoding = 4096;

/// The encoding that a formula of constants spells, if it does: casts, zero points, scales and offsets,
/// in that order, on elements of fewer than 32 bits.
std::optional<Encoding> find_encoding(const opr::Formula& formula, std::span<const ConstantPtr> inputs,
                                      const TensorShape& shape, const Backend& cpu);

/// Whether the constant's recipe states an encoding with a code of less than 32 bits for each element.
bool is_encoded(const ConstantPtr& constant);

}  // namespace inlay::rewrite

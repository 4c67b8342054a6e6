#pragma once

#include <cstddef>
#include <cstdint>

namespace inlay::cpu {

/// Copies `rows` rows of `columns` adjacent 32-bit words to as many columns. Steps are in bytes, between
/// rows. The target is apart from the source.
void transpose_words(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
                     int64_t rows, int64_t columns);

/// The same for bytes, with at least `kLeastBytesToTranspose` rows and columns.
inline constexpr int64_t kLeastBytesToTranspose = 16;
void transpose_bytes(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
                     int64_t rows, int64_t columns);

}  // namespace inlay::cpu

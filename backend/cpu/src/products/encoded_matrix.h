#pragma once

// Packed weights that keep their encoding, and their way into float32.

#include "indexing/interval.h"
#include "inlay/core/packing.h"

namespace inlay::cpu {

/// Encoded weights are packed alike for every vector target.
inline constexpr int64_t kEncodedPanelWidth = 32;
inline constexpr int64_t kEncodedLanes = 16;

/// One matrix of such weights.
class EncodedMatrix {
 public:
  /// Where a column begins in each part of its panel.
  struct Column {
    const uint32_t* panel;
    int64_t width;
    /// Within the panel.
    int64_t place;
  };

  /// The matrix with this number among those at `first`.
  EncodedMatrix(const Packing& packing, const void* first, int64_t number, int64_t rows, int64_t columns);

  const PackedPart& part(Encoding::Part part) const { return packing_.parts[part]; }
  /// The distance in words from a whole panel to the next.
  ptrdiff_t panel_words() const { return column_words_ * kEncodedPanelWidth; }

  /// Weights lie in the order of their use, so the next product's are likely to begin here.
  const uint32_t* end() const { return words_ + column_words_ * packing_.padded(columns_); }

  Column column(int64_t index) const {
    const int64_t first = index / kEncodedPanelWidth * kEncodedPanelWidth;
    return {words_ + first * column_words_,
            columns_ - first > kEncodedLanes ? kEncodedPanelWidth : kEncodedLanes, index - first};
  }
  /// The start of a part in the column's panel, or with `Encoding::kParts` that of the sums.
  const uint32_t* words_of(Encoding::Part part, const Column& column) const {
    return column.panel + words_before_[part] * column.width;
  }
  /// The code of this row and column, or for integers the word that has it.
  const std::byte* code_at(int64_t row, int64_t index) const {
    const Column found = column(index);
    const int64_t bit = part(Encoding::kCodes).locate(row, found.place, found.width);
    return reinterpret_cast<const std::byte*>(found.panel) + bit / 8;
  }
  /// Whether the part is absent, or changes only at multiples of this many rows.
  bool is_even_for(Encoding::Part index, int64_t rows) const {
    return !part(index) || part(index).block % rows == 0 || part(index).block >= rows_;
  }

  /// Integer codes are read as unsigned, after their words are joined with this by exclusive or.
  uint32_t sign_bits() const;

  /// These write whole vectors of the columns, which begin at one. `target` has rows `stride` floats apart.
  void decode(Interval rows, Interval columns, float* target, ptrdiff_t stride) const;
  /// Writes the zero points for unsigned codes, or the scales, of every `step`-th row. Gives `stride`, or 0
  /// if one row serves all. It prefetches the same values of the panels that lie `ahead` bytes further.
  ptrdiff_t decode_part(Encoding::Part index, Interval rows, int64_t step, Interval columns, float* target,
                        ptrdiff_t stride, ptrdiff_t ahead) const;

 private:
  const Packing& packing_;
  int64_t rows_;
  int64_t columns_;
  int64_t column_words_;
  const uint32_t* words_;
  std::array<int64_t, Encoding::kParts + 1> words_before_{};
};

}  // namespace inlay::cpu

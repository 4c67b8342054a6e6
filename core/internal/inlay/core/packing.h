#pragma once

// The order in which a product's kernel reads its float32 weights, in plain numbers.
//
// The weights are matrices with a row for each channel of each tap. A matrix is cut into panels of columns,
// and each panel is stored row by row. The last panel is padded with zeros to a multiple of `lanes`:
//
//   | a b c d | e f |        a b c d g h i j  e f 0 0 k l 0 0        panel_width 4, lanes 4
//   | g h i j | k l |
//
// A transposed convolution uses its taps in classes, those that are equal modulo `periods`. Each class has
// all matrices for its taps, and the classes follow each other in row-major order of their lowest taps.

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "inlay/core/constant_pieces.h"

namespace inlay {

struct Packing {
  static constexpr size_t kTapAxes = 3;

  /// The tensor's elements in row-major order are (matrices, channels, columns, taps...), or with
  /// `columns_first` (matrices, columns, channels, taps...).
  int64_t matrices = 1;
  int64_t channels = 1;
  int64_t columns = 1;
  bool columns_first = false;
  std::array<int64_t, kTapAxes> taps{1, 1, 1};
  std::array<int64_t, kTapAxes> periods{1, 1, 1};
  /// Whether a class's taps go from the highest to the lowest.
  bool reverses_taps = false;
  int64_t panel_width = 1;
  int64_t lanes = 1;

  bool operator==(const Packing&) const = default;

  int64_t tap_count() const { return taps[0] * taps[1] * taps[2]; }
  int64_t padded(int64_t width) const { return (width + lanes - 1) / lanes * lanes; }
  /// Of the packed weights.
  int64_t element_count() const { return matrices * tap_count() * channels * padded(columns); }
  /// For each class, the row-major numbers of its taps, in the order in which they are stored.
  std::vector<std::vector<int64_t>> tap_classes() const;
  /// In a matrix with `rows` rows, the place of the element in row 0 of this column, and the distance from
  /// one of its rows to the next.
  std::pair<int64_t, int64_t> locate_column(int64_t column, int64_t rows) const {
    const int64_t first = column / panel_width * panel_width;
    return {first * rows + column - first, padded(std::min(panel_width, columns - first))};
  }

  /// Throws unless the numbers make sense for a tensor of this shape.
  void check(const TensorShape& shape) const;
  std::string to_string() const;
};

/// Takes packed elements, and their place among all.
using PackedSink = std::function<void(int64_t offset, std::span<const float> elements)>;

/// Packs a piece at a time, in no particular order. Denormal weights become 0, as many CPUs take up to 200
/// times longer to multiply them.
void pack(const ConstantPtr& weights, const Packing& packing, PieceReader& reader, const PackedSink& sink);

/// The weights that the vector `packed` holds, as a tensor of this shape.
ConstantPtr unpacked(ConstantPtr packed, const Packing& packing, const TensorShape& shape);

/// Fills `rows` rows of a panel that is `width` wide from a matrix of `columns` columns, and pads them.
void fill_panel(const float* first, int64_t rows, ptrdiff_t row_stride, int64_t columns,
                ptrdiff_t column_stride, int64_t width, float* panel);

}  // namespace inlay

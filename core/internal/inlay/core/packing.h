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

/// Some whole matrices of packed weights, or some whole panels of one matrix. A product's kernel that is
/// given a slice computes only the results that depend on it, with the same bits.
struct WeightSlice {
  int64_t first_matrix = 0;
  int64_t matrices = 1;
  int64_t first_column = 0;
  int64_t columns = 1;
};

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

  WeightSlice whole() const { return {0, matrices, 0, columns}; }
  /// A slice is held as a weight of its size would be.
  Packing of_slice(const WeightSlice& slice) const;

  /// Throws unless the numbers make sense for a tensor of this shape.
  void check(const TensorShape& shape) const;
  std::string to_string() const;
};

/// Takes packed elements, and their place among all.
using PackedSink = std::function<void(int64_t offset, std::span<const float> elements)>;

/// Packs a piece at a time, in no particular order. Denormal weights become 0, as many CPUs take up to 200
/// times longer to multiply them.
void pack(const ConstantPtr& weights, const Packing& packing, PieceReader& reader, const PackedSink& sink);

/// Packs slices of one weight straight into memory, with the bits that `pack` gives.
class SlicePacker {
 public:
  /// What `pack` needs as `staging`, if the weights are read straight from their file.
  static constexpr size_t kStagingBytes = 256 << 10;

  SlicePacker(const ConstantPtr& weights, const Packing& packing);

  /// Whether `pack` needs only its staging. Otherwise it reads pieces through its reader.
  bool reads_file() const { return stored_.has_value(); }
  /// Whether the file has a slice's columns side by side, so that each channel of the slice is a read.
  bool reads_by_channel() const { return reads_by_channel_; }
  void pack(const WeightSlice& slice, float* target, std::span<float> staging, PieceReader& reader) const;

 private:
  /// The weights as (matrices, channels, columns, taps), or as `Packing::columns_first` says.
  ConstantPtr source_;
  Packing packing_;
  std::optional<StoredTensor> stored_;
  bool reads_by_channel_ = false;
};

/// Calls `visit(first, count)` for each run of the whole's packed elements that the slice has, in its order.
void for_each_run(const Packing& packing, const WeightSlice& slice,
                  const std::function<void(int64_t first, int64_t count)>& visit);

/// Denormals become 0, as packing makes them.
void flush_denormals(std::span<float> values);

/// The weights that the vector `packed` holds, as a tensor of this shape.
ConstantPtr unpacked(ConstantPtr packed, const Packing& packing, const TensorShape& shape);

/// Fills `rows` rows of a panel that is `width` wide from a matrix of `columns` columns, and pads them.
void fill_panel(const float* first, int64_t rows, ptrdiff_t row_stride, int64_t columns,
                ptrdiff_t column_stride, int64_t width, float* panel);

}  // namespace inlay

#pragma once

// The order in which a product's kernel reads its weights, in plain numbers.
//
// The weights are matrices with a row for each channel of each tap. A matrix is cut into panels of columns,
// and each panel is stored row by row. The last panel is padded with zeros to a multiple of `lanes`:
//
//   | a b c d | e f |        a b c d g h i j  e f 0 0 k l 0 0        panel_width 4, lanes 4
//   | g h i j | k l |
//
// A transposed convolution uses its taps in classes, those that are equal modulo `periods`. Each class has
// all matrices for its taps, and the classes follow each other in row-major order of their lowest taps.
//
// A panel is counted in words of 32 bits. That of encoded weights has each part of the encoding in turn, and
// then perhaps a word for each column with the sum of its codes. Floats lie row by row. Integers lie so that
// a word has neighbouring rows of one column, lowest bits first, which is what a CPU's dot products take:
//
//   | a b |
//   | c d |        aceg bdfh  i000 j000  (scale) (scale)             int8 codes, a float32 scale by column
//   | e f |
//   | g h |
//   | i j |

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

inline constexpr size_t kWordBytes = 4;

/// How a panel holds one part of an encoding.
struct PackedPart {
  CodeType type = CodeType::kNone;
  /// Whether the panel's columns share the values, which then lie as those of a panel with one column do.
  bool is_shared = false;
  /// How many rows share a value.
  int32_t block = 1;

  bool operator==(const PackedPart&) const = default;
  explicit operator bool() const { return type != CodeType::kNone; }

  /// In bits from the part's start in a panel of this width, the place of a column's value of this number.
  int64_t locate(int64_t number, int64_t column, int64_t width) const {
    const int64_t bits = bits_of(type);
    if (is_shared) return number * bits;
    if (!is_integer(type)) return (number * width + column) * bits;
    return (number * bits / 32 * width + column) * 32 + number * bits % 32;
  }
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
  /// Without codes the weights are plain float32.
  std::array<PackedPart, Encoding::kParts> parts{};
  /// For an integer product, whose codes are int8: uint8 weights are stored less 128.
  bool has_sums = false;

  bool operator==(const Packing&) const = default;

  int64_t tap_count() const { return taps[0] * taps[1] * taps[2]; }
  int64_t padded(int64_t width) const { return (width + lanes - 1) / lanes * lanes; }
  bool is_encoded() const { return static_cast<bool>(parts[Encoding::kCodes]); }
  /// The words that a column of `rows` rows has in front of this part, or with `kParts` of its sum.
  int64_t words_before(Encoding::Part part, int64_t rows) const;
  /// Of a column with this many rows, and of one in all classes.
  int64_t column_words(int64_t rows) const {
    return is_encoded() ? words_before(Encoding::kParts, rows) + (has_sums ? 1 : 0) : rows;
  }
  int64_t column_words() const;
  /// Of the packed weights: a vector with a float32 for each word.
  TensorLayout layout() const {
    return {{static_cast<size_t>(matrices * column_words() * padded(columns))}, dtype::Float32()};
  }
  /// For each class, the row-major numbers of its taps, in the order in which they are stored.
  std::vector<std::vector<int64_t>> tap_classes() const;
  /// In a matrix with this many words in a column, the place of a column's first, and its panel's width.
  std::pair<int64_t, int64_t> locate_column(int64_t column, int64_t words) const {
    const int64_t first = column / panel_width * panel_width;
    return {first * words + column - first, padded(std::min(panel_width, columns - first))};
  }

  WeightSlice whole() const { return {0, matrices, 0, columns}; }
  /// A slice is held as a weight of its size would be.
  Packing of_slice(const WeightSlice& slice) const;

  /// Throws unless the numbers make sense for such a tensor.
  void check(const TensorShape& shape, DType dtype) const;
  std::string to_string() const;
};

/// `order` with the parts that hold these weights in their encoding. Absent if they have none that saves
/// memory.
std::optional<Packing> with_encoding(Packing order, const ConstantPtr& weights);

/// One panel of encoded weights, in memory.
struct EncodedPanel {
  const Packing& packing;
  /// Where each part begins, in bytes from `words`. That may lie outside the words that are at hand.
  std::array<ptrdiff_t, Encoding::kParts> starts;
  const std::byte* words;
  int64_t width;

  /// The panel that has this column of a matrix with `rows` rows.
  static EncodedPanel in(const Packing& packing, const std::byte* matrix, int64_t rows, int64_t column);
  /// Writes the weights in one of the panel's columns, from this row on.
  void decode(int64_t column, int64_t first_row, std::span<float> values) const;
};

/// Takes packed words, and their place among all.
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
  /// In that same shape.
  std::unique_ptr<const Encoding> encoding_;
  std::optional<StoredTensor> stored_;
  bool reads_by_channel_ = false;
};

/// Calls `visit(first, count)` for each run of the whole's packed words that the slice has, in its order.
void for_each_run(const Packing& packing, const WeightSlice& slice,
                  const std::function<void(int64_t first, int64_t count)>& visit);

/// Denormals become 0, as packing makes them.
void flush_denormals(std::span<float> values);

/// The weights that the vector `packed` holds, as a tensor of this shape and dtype.
ConstantPtr unpacked(ConstantPtr packed, const Packing& packing, const TensorShape& shape, DType dtype);

/// Fills `rows` rows of a panel that is `width` wide from a matrix of `columns` columns, and pads them.
void fill_panel(const float* first, int64_t rows, ptrdiff_t row_stride, int64_t columns,
                ptrdiff_t column_stride, int64_t width, float* panel);

}  // namespace inlay

#include "movement/convert.h"

#include <algorithm>
#include <cstring>

#include "inlay/core/elements.h"
#include "movement/transpose.h"

namespace inlay::cpu {
namespace {

template <size_t kBytes>
void copy_sized(Plane from, Plane to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = from.row<std::byte>(row);
    std::byte* target = to.row<std::byte>(row);
    if (from.column_stride == kBytes && to.column_stride == kBytes) {
      std::memmove(target, source, static_cast<size_t>(columns) * kBytes);
      continue;
    }
    for (int64_t column = 0; column < columns; ++column) {
      std::memmove(target + column * to.column_stride, source + column * from.column_stride, kBytes);
    }
  }
}

ptrdiff_t width_of(DType dtype) { return static_cast<ptrdiff_t>(dtype.size()); }

}  // namespace

void copy_plane(const Plane& from, const Plane& to, int64_t rows, int64_t columns, ptrdiff_t width) {
  constexpr int64_t kLeastSide = 4;
  const int64_t shorter = std::min(rows, columns);
  const auto transpose = width == 4 && shorter > 1 && rows * columns >= kLeastSide * kLeastSide
                             ? transpose_words
                         : width == 1 && shorter >= kLeastBytesToTranspose ? transpose_bytes
                                                                           : nullptr;
  if (transpose && from.column_stride != to.column_stride) {
    if (from.column_stride == width && to.row_stride == width)
      return transpose(to.data, to.column_stride, from.data, from.row_stride, rows, columns);
    if (from.row_stride == width && to.column_stride == width)
      return transpose(to.data, to.row_stride, from.data, from.column_stride, columns, rows);
  }
  if (columns < kLeastSide && rows > columns)
    return copy_plane(from.transposed(), to.transposed(), columns, rows, width);
  const auto copy = width == 4   ? copy_sized<4>
                    : width == 8 ? copy_sized<8>
                    : width == 2 ? copy_sized<2>
                                 : copy_sized<1>;
  copy(from, to, rows, columns);
}

void convert_array(double* to, const float* from, int64_t count) { std::copy_n(from, count, to); }
void convert_array(float* to, const double* from, int64_t count) { std::copy_n(from, count, to); }

bool Converter::serves(DType dtype) { return is_computed_in_float32(dtype) || is_8_bit_integer(dtype); }

Converter::Converter(DType from, DType to) : from_(from), to_(to), cast_(find_cast_term(from, to)) {}

void Converter::operator()(const Plane& from, const Plane& to, int64_t rows, int64_t columns) const {
  if (!cast_) return copy_plane(from, to, rows, columns, kFloatBytes);
  if (from.column_stride == width_of(from_) && to.column_stride == width_of(to_))
    return convert_adjacent(from, to, rows, columns);
  // Vectors run along the narrow side's memory, since floats are the quicker to transpose.
  const bool widens = to_ == dtype::Float32();
  if (rows > 1 && (widens ? from : to).row_stride == width_of(widens ? from_ : to_))
    return convert_through_tiles(from.transposed(), to.transposed(), columns, rows);
  convert_through_tiles(from, to, rows, columns);
}

void Converter::convert_adjacent(const Plane& from, const Plane& to, int64_t rows, int64_t columns) const {
  static const opr::Formula::Term kCast{.kind = opr::Formula::Term::Kind::kCast};
  const bool is_one_run =
      from.row_stride == columns * from.column_stride && to.row_stride == columns * to.column_stride;
  cast_({kCast, from_, is_one_run ? 1 : rows, is_one_run ? rows * columns : columns, to, {from}});
}

void Converter::convert_through_tiles(const Plane& from, const Plane& to, int64_t rows,
                                      int64_t columns) const {
  constexpr int64_t kElements = 512;
  alignas(64) std::byte before[kElements * sizeof(float)];
  alignas(64) std::byte after[kElements * sizeof(float)];
  const int64_t most_columns = std::clamp<int64_t>(columns, 1, kElements / std::clamp<int64_t>(rows, 1, 16));
  for (int64_t row = 0; row < rows; row += kElements / most_columns) {
    for (int64_t column = 0; column < columns; column += most_columns) {
      const int64_t height = std::min(kElements / most_columns, rows - row);
      const int64_t width = std::min(most_columns, columns - column);
      Plane source = from.from(row, column);
      if (source.column_stride != width_of(from_)) {
        const Plane adjacent{before, width * width_of(from_), width_of(from_)};
        copy_plane(source, adjacent, height, width, width_of(from_));
        source = adjacent;
      }
      const Plane target = to.from(row, column);
      const Plane spare{after, width * width_of(to_), width_of(to_)};
      const bool is_direct = target.column_stride == width_of(to_);
      convert_adjacent(source, is_direct ? target : spare, height, width);
      if (!is_direct) copy_plane(spare, target, height, width, width_of(to_));
    }
  }
}

}  // namespace inlay::cpu

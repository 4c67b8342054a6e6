#include "products/encoded_matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/encoded_matrix.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using vec::Floats;
using vec::kLanes;
using Column = EncodedMatrix::Column;
using WordTag = hn::RebindToUnsigned<vec::Tag>;

/// What reading signed codes as unsigned adds to them.
float code_shift(const EncodedMatrix& matrix) {
  const CodeType type = matrix.part(Encoding::kCodes).type;
  return is_integer(type) && !is_unsigned(type) ? static_cast<float>(1 << (bits_of(type) - 1)) : 0;
}

/// One part's values for a vector of columns.
class PartReader {
 public:
  HWY_INLINE PartReader(const EncodedMatrix& matrix, Encoding::Part index, const Column& column)
      : part_(matrix.part(index)),
        first_(reinterpret_cast<const std::byte*>(matrix.words_of(index, column))),
        column_(column),
        absent_(index == Encoding::kScales ? 1 : 0) {}

  HWY_INLINE const std::byte* address(int64_t number) const {
    return first_ + part_.locate(number, column_.place, column_.width) / 8;
  }

  HWY_INLINE Floats at(int64_t number) const {
    if (!part_) return vec::splat(absent_);
    return part_.is_shared ? vec::splat(hn::GetLane(load(hn::CappedTag<float, 1>(), number)))
                           : load(vec::Tag(), number);
  }

 private:
  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, int64_t number) const {
    const auto bit = static_cast<uint64_t>(part_.locate(number, column_.place, column_.width));
    const std::byte* const first = first_ + bit / 8;
    if (part_.type == CodeType::kFloat32) return hn::LoadU(tag, reinterpret_cast<const float*>(first));
    if (part_.type == CodeType::kFloat16) return vec::load_floats(tag, reinterpret_cast<const Half*>(first));
    if (part_.type == CodeType::kBFloat16)
      return vec::load_floats(tag, reinterpret_cast<const BFloat16*>(first));
    const int bits = bits_of(part_.type);
    const hn::RebindToSigned<Tag> integers;
    const auto words = hn::LoadU(integers, reinterpret_cast<const int32_t*>(first_) + bit / 32);
    const auto codes =
        hn::And(hn::ShiftRightSame(words, static_cast<int>(bit % 32)), hn::Set(integers, (1 << bits) - 1));
    const auto sign = hn::Set(integers, is_unsigned(part_.type) ? 0 : 1 << (bits - 1));
    return hn::ConvertTo(tag, hn::Xor(codes, sign) - sign);
  }

  PackedPart part_;
  const std::byte* first_;
  Column column_;
  float absent_;
};

template <class T, class Finish>
HWY_INLINE void decode_halves(const Column& column, Interval rows, float* target, ptrdiff_t stride,
                              const Finish& finish) {
  const int64_t width = column.width;
  const T* codes = reinterpret_cast<const T*>(column.panel) + rows.begin * width + column.place;
#pragma GCC unroll 4
  for (int64_t left = rows.size(); left > 0; --left, codes += width, target += stride)
    hn::StoreU(finish(vec::load_floats(vec::Tag(), codes)), vec::Tag(), target);
}

template <int kBits, class Finish>
HWY_INLINE void decode_integers(const Column& column, uint32_t sign_bits, Interval rows, float* target,
                                ptrdiff_t stride, const Finish& finish) {
  constexpr int kInWord = 32 / kBits;
  const int64_t width = column.width;
  const uint32_t* next = column.panel + rows.begin / kInWord * width + column.place;
  const auto write = [&](hn::Vec<WordTag> lowest_bits) HWY_ATTR {
    const auto codes = hn::And(lowest_bits, hn::Set(WordTag(), (1 << kBits) - 1));
    hn::StoreU(finish(hn::ConvertTo(vec::Tag(), hn::BitCast(vec::IntegerTag(), codes))), vec::Tag(), target);
    target += stride;
  };
  for (int64_t row = rows.begin; row < rows.end; next += width) {
    auto words = hn::Xor(hn::LoadU(WordTag(), next), hn::Set(WordTag(), sign_bits));
    if (row % kInWord == 0 && row + kInWord <= rows.end) {
#pragma GCC unroll 8
      for (int i = 0; i < kInWord; ++i, words = hn::ShiftRight<kBits>(words)) write(words);
      row += kInWord;
      continue;
    }
    for (const int64_t end = std::min(rows.end, (row / kInWord + 1) * kInWord); row < end; ++row)
      write(hn::ShiftRightSame(words, static_cast<int>(row % kInWord) * kBits));
  }
}

template <class Finish>
HWY_INLINE void decode_codes(CodeType type, uint32_t sign_bits, const Column& column, Interval rows,
                             float* target, ptrdiff_t stride, const Finish& finish) {
  if (type == CodeType::kFloat16) return decode_halves<Half>(column, rows, target, stride, finish);
  if (type == CodeType::kBFloat16) return decode_halves<BFloat16>(column, rows, target, stride, finish);
  if (bits_of(type) == 8) return decode_integers<8>(column, sign_bits, rows, target, stride, finish);
  if (bits_of(type) == 4) return decode_integers<4>(column, sign_bits, rows, target, stride, finish);
  decode_integers<2>(column, sign_bits, rows, target, stride, finish);
}

/// Counts through the blocks of a part, from a row on.
struct BlockCursor {
  HWY_INLINE BlockCursor(const PackedPart& part, int64_t row)
      : block(part ? part.block : INT32_MAX),
        number(row < block ? 0 : row / block),
        end((number + 1) * block) {}

  HWY_INLINE void move_to(int64_t row) {
    for (; end <= row; end += block) ++number;
  }

  int64_t block;
  int64_t number;
  int64_t end;
};

template <class T>
HWY_INLINE void copy_values(const std::byte* first, int64_t width, int64_t count, float* target,
                            ptrdiff_t stride, ptrdiff_t ahead) {
  for (const T* values = reinterpret_cast<const T*>(first); count > 0;
       --count, values += width, target += stride) {
    // As an integer, since the address may lie past the weights.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<intptr_t>(values) + ahead), 0, 2);
    hn::StoreU(vec::load_floats(vec::Tag(), values), vec::Tag(), target);
  }
}

void add_offsets(const EncodedMatrix& matrix, const Column& column, Interval rows, float* target,
                 ptrdiff_t stride) {
  const PartReader offsets(matrix, Encoding::kOffsets, column);
  BlockCursor cursor(matrix.part(Encoding::kOffsets), rows.begin);
  for (int64_t row = rows.begin; row < rows.end; ++row, target += stride) {
    cursor.move_to(row);
    hn::StoreU(hn::LoadU(vec::Tag(), target) + offsets.at(cursor.number), vec::Tag(), target);
  }
}

}  // namespace

void decode_for_target(const EncodedMatrix& matrix, Interval rows, Interval columns, float* target,
                       ptrdiff_t stride) {
  const CodeType type = matrix.part(Encoding::kCodes).type;
  const uint32_t sign_bits = matrix.sign_bits();
  const bool is_plain =
      !is_integer(type) && !matrix.part(Encoding::kZeros) && !matrix.part(Encoding::kScales);
  const BlockCursor first_zero(matrix.part(Encoding::kZeros), rows.begin);
  const BlockCursor first_scale(matrix.part(Encoding::kScales), rows.begin);
  for (int64_t index = columns.begin; index < columns.end; index += kLanes, target += kLanes) {
    const Column column = matrix.column(index);
    if (is_plain) {
      const auto same = [](Floats code) HWY_ATTR { return code; };
      type == CodeType::kFloat16 ? decode_halves<Half>(column, rows, target, stride, same)
                                 : decode_halves<BFloat16>(column, rows, target, stride, same);
    }
    const PartReader zeros(matrix, Encoding::kZeros, column);
    const PartReader scales(matrix, Encoding::kScales, column);
    BlockCursor zero_block = first_zero;
    BlockCursor scale_block = first_scale;
    for (int64_t row = rows.begin, end = 0; !is_plain && row < rows.end; row = end) {
      zero_block.move_to(row);
      scale_block.move_to(row);
      end = std::min({zero_block.end, scale_block.end, rows.end});
      const Floats zero = zeros.at(zero_block.number) + vec::splat(code_shift(matrix));
      const Floats scale = scales.at(scale_block.number);
      decode_codes(type, sign_bits, column, {row, end}, target + (row - rows.begin) * stride, stride,
                   [&](Floats code) HWY_ATTR { return (code - zero) * scale; });
    }
    if (matrix.part(Encoding::kOffsets)) add_offsets(matrix, column, rows, target, stride);
  }
}

ptrdiff_t decode_part_for_target(const EncodedMatrix& matrix, Encoding::Part index, Interval rows,
                                 int64_t step, Interval columns, float* target, ptrdiff_t stride,
                                 ptrdiff_t ahead) {
  const BlockCursor first(matrix.part(index), rows.begin);
  const int64_t count = first.end >= rows.end ? 1 : divide_up(rows.size(), step);
  const PackedPart& part = matrix.part(index);
  const bool is_usual = index == Encoding::kScales && part.block == step && !part.is_shared;
  const Floats shift = vec::splat(index == Encoding::kZeros ? code_shift(matrix) : 0);
  for (int64_t column = columns.begin; column < columns.end; column += kLanes, target += kLanes) {
    const PartReader reader(matrix, index, matrix.column(column));
    const int64_t width = matrix.column(column).width;
    if (count == 1) {
      if (part)
        __builtin_prefetch(
            reinterpret_cast<const void*>(reinterpret_cast<intptr_t>(reader.address(first.number)) + ahead),
            0, 2);
      hn::StoreU(reader.at(first.number) + shift, vec::Tag(), target);
    } else if (is_usual && part.type == CodeType::kFloat32) {
      copy_values<float>(reader.address(first.number), width, count, target, stride, ahead);
    } else if (is_usual && part.type == CodeType::kFloat16) {
      copy_values<Half>(reader.address(first.number), width, count, target, stride, ahead);
    } else {
      BlockCursor cursor = first;
      for (int64_t i = 0; i < count; ++i) {
        cursor.move_to(rows.begin + i * step);
        hn::StoreU(reader.at(cursor.number) + shift, vec::Tag(), target + i * stride);
      }
    }
  }
  return count == 1 ? 0 : stride;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(decode_for_target);
HWY_EXPORT(decode_part_for_target);

EncodedMatrix::EncodedMatrix(const Packing& packing, const void* first, int64_t number, int64_t rows,
                             int64_t columns)
    : packing_(packing),
      rows_(rows),
      columns_(columns),
      column_words_(packing.column_words(rows)),
      words_(static_cast<const uint32_t*>(first) + number * column_words_ * packing.padded(columns)) {
  for (uint8_t i = 1; i <= Encoding::kParts; ++i)
    words_before_[i] = packing.words_before(Encoding::Part{i}, rows);
}

uint32_t EncodedMatrix::sign_bits() const {
  const CodeType type = part(Encoding::kCodes).type;
  return type == CodeType::kInt8   ? 0x8080'8080
         : type == CodeType::kInt4 ? 0x8888'8888
         : type == CodeType::kInt2 ? 0xaaaa'aaaa
                                   : 0;
}

void EncodedMatrix::decode(Interval rows, Interval columns, float* target, ptrdiff_t stride) const {
  HWY_DYNAMIC_DISPATCH(decode_for_target)(*this, rows, columns, target, stride);
}

ptrdiff_t EncodedMatrix::decode_part(Encoding::Part index, Interval rows, int64_t step, Interval columns,
                                     float* target, ptrdiff_t stride, ptrdiff_t ahead) const {
  return HWY_DYNAMIC_DISPATCH(decode_part_for_target)(*this, index, rows, step, columns, target, stride,
                                                      ahead);
}

}  // namespace inlay::cpu
#endif

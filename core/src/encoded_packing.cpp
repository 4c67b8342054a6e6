// Brings encoded weights into panels, and decodes them from there.

#include "encoded_packing.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "blocked_piece.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "packed_order.h"

namespace inlay {
namespace {

std::optional<Encoding> in_order(const std::optional<Encoding>& encoding, const ConstantPtr& weights,
                                 const PackedOrder& order) {
  if (!encoding || !encoding->is_compact()) return std::nullopt;
  return encoding->transformed(
      [&](const Blocked& part) { return reshaped(part, weights->layout(), order.shape()); });
}

/// The weights as their own codes, whatever their recipe states.
std::optional<Encoding> own_codes(const ConstantPtr& weights, const PackedOrder& order) {
  return in_order(Encoding{{Blocked::of(weights)}}, weights, order);
}

PackedPart describe(const Blocked& part, const Packing& packing, const PackedOrder& order) {
  if (!part.values) return {};
  const size_t channel_axis = order.channel_axis();
  int64_t block = part.is_uniform(channel_axis) ? packing.channels : part.block.extent(channel_axis);
  if (part.is_uniform(channel_axis) && part.is_uniform(PackedOrder::kTapAxis)) {
    block *= packing.tap_count();
  } else if (packing.tap_count() > 1) {
    block = std::gcd(block, packing.channels);
  }
  // The quick kernels want a value for each column, which costs little unless blocks are short.
  constexpr int64_t kShortBlock = 16;
  const bool is_shared = block < std::min(kShortBlock, packing.channels) && packing.panel_width > 1 &&
                         (part.is_uniform(order.column_axis()) ||
                          part.block.extent(order.column_axis()) % packing.panel_width == 0);
  return {part.type, is_shared, static_cast<int32_t>(block)};
}

Packing with_parts(Packing packing, const Encoding& encoding, const PackedOrder& order) {
  packing.parts[Encoding::kCodes] = {packing.has_sums ? CodeType::kInt8 : encoding[Encoding::kCodes].type};
  for (size_t i = Encoding::kZeros; i < Encoding::kParts; ++i)
    packing.parts[i] = describe(encoding.parts[i], packing, order);
  return packing;
}

std::optional<Encoding> choose_encoding(const ConstantPtr& weights, const Packing& packing) {
  const PackedOrder order(packing);
  const int64_t rows = packing.tap_count() * packing.channels;
  if (rows > INT32_MAX) return std::nullopt;
  if (packing.has_sums) return own_codes(weights, order);
  if (std::optional<Encoding> stated = in_order(stated_encoding(*weights), weights, order)) {
    const int64_t plain_words = rows * static_cast<int64_t>(weights->layout().dtype.size()) / 4;
    if (with_parts(packing, *stated, order).column_words(rows) <= plain_words + Encoding::kParts)
      return stated;
  }
  return is_half(weights->layout().dtype) ? own_codes(weights, order) : std::nullopt;
}

/// Writes one part of a slice's panels, which hold zeros so far. `T` has the size of the part's values.
template <class T>
class PartWriter {
 public:
  PartWriter(const Packing& packing, Encoding::Part part, bool flips_signs, std::byte* target)
      : packing_(packing),
        order_(packing),
        part_(part),
        form_(packing.parts[part]),
        flips_signs_(flips_signs),
        target_(target) {}

  /// `box` is the piece's place in the slice. Its columns start at a panel.
  void write(const BlockedPiece& piece, const Box& box) {
    const BoxAxis& channels = box[order_.channel_axis()];
    const BoxAxis& columns = box[order_.column_axis()];
    for (int64_t done = 0; done < columns.count; done += packing_.panel_width) {
      offsets_.resize(
          static_cast<size_t>(form_.is_shared ? 1 : std::min(packing_.panel_width, columns.count - done)));
      for (int64_t i = 0; i < std::ssize(offsets_); ++i)
        offsets_[i] = piece.offset(order_.column_axis(), done + i);
      for (int64_t tap = 0; tap < packing_.tap_count(); ++tap) {
        const PackedOrder::Panel panel = order_.panel_of(box[0].start, tap, columns.start + done);
        std::byte* const words =
            target_ +
            (panel.first_word + packing_.words_before(part_, panel.rows) * panel.width) * kWordBytes;
        const T* const values = piece.first<T>() + piece.offset(PackedOrder::kTapAxis, tap);
        const int64_t first_row = panel.tap_row + channels.start;
        for (int64_t number = (first_row + form_.block - 1) / form_.block;
             number * form_.block < first_row + channels.count; ++number) {
          write_row(values + piece.offset(order_.channel_axis(), number * form_.block - first_row), words,
                    form_.locate(number, 0, panel.width));
        }
      }
    }
  }

 private:
  void write_row(const T* values, std::byte* words, int64_t first_bit) const {
    T* target = reinterpret_cast<T*>(words + first_bit / 8);
    if constexpr (sizeof(T) > 1) {
      for (const ptrdiff_t offset : offsets_) *target++ = values[offset];
    } else {
      const int shift = static_cast<int>(first_bit % 8);
      const int mask = (1 << bits_of(form_.type)) - 1;
      const int flip = flips_signs_ ? 0x80 : 0;
      for (const ptrdiff_t offset : offsets_) {
        *target |= static_cast<T>(((values[offset] ^ flip) & mask) << shift);
        target += kWordBytes;
      }
    }
  }

  const Packing& packing_;
  PackedOrder order_;
  Encoding::Part part_;
  PackedPart form_;
  bool flips_signs_;
  std::byte* target_;
  /// Of the present panel's columns in the piece.
  std::vector<ptrdiff_t> offsets_;
};

template <class T>
void pack_part(const Blocked& source, Encoding::Part part, const Packing& packing, const WeightSlice& slice,
               std::byte* target, PieceReader& reader) {
  const PackedOrder order(packing);
  PartWriter<T> writer(packing, part, source.type != packing.parts[part].type, target);
  // A piece has whole columns if it can, and at least enough of them for a long run in either orientation.
  constexpr int64_t kLeastColumns = 128;
  const int64_t taps = packing.tap_count();
  const int64_t wanted = std::max(kLeastColumns, kPieceElements / (taps * packing.channels));
  const int64_t columns = std::max<int64_t>(wanted / packing.panel_width, 1) * packing.panel_width;
  const int64_t channels = std::max<int64_t>(kPieceElements / (taps * std::min(columns, slice.columns)), 1);
  Box box = whole_box(order.shape());
  for (int64_t matrix = 0; matrix < slice.matrices; ++matrix) {
    for (int64_t column = 0; column < slice.columns; column += columns) {
      for (int64_t channel = 0; channel < packing.channels; channel += channels) {
        box[PackedOrder::kMatrixAxis] = {matrix};
        box[order.column_axis()] = {column, std::min(columns, slice.columns - column)};
        box[order.channel_axis()] = {channel, std::min(channels, packing.channels - channel)};
        Box in_whole = box;
        in_whole[PackedOrder::kMatrixAxis].start += slice.first_matrix;
        in_whole[order.column_axis()].start += slice.first_column;
        writer.write(BlockedPiece(reader, source, in_whole), box);
      }
    }
  }
}

void write_sums(const Packing& packing, std::byte* target) {
  const PackedOrder order(packing);
  for (const std::vector<int64_t>& members : packing.tap_classes()) {
    for (int64_t matrix = 0; matrix < packing.matrices; ++matrix) {
      for (int64_t column = 0; column < packing.columns; column += packing.panel_width) {
        const auto [first_word, width, rows, tap_row] = order.panel_of(matrix, members[0], column);
        const auto* words = reinterpret_cast<const uint32_t*>(target) + first_word;
        const int64_t word_rows = packing.words_before(Encoding::kParts, rows);
        auto* const sums = reinterpret_cast<uint32_t*>(target) + first_word + word_rows * width;
        for (; words != sums; words += width) {
          for (int64_t i = 0; i < width; ++i) {
            // As unsigned bytes, each is 128 more.
            const uint32_t bytes = words[i] ^ 0x8080'8080;
            const uint32_t pairs = (bytes & 0x00ff'00ff) + (bytes >> 8 & 0x00ff'00ff);
            sums[i] += (pairs & 0xffff) + (pairs >> 16) - 4 * 128;
          }
        }
      }
    }
  }
}

float load_value(const std::byte* byte, int64_t bit, CodeType type) {
  if (type == CodeType::kFloat32) return *reinterpret_cast<const float*>(byte);
  if (type == CodeType::kFloat16) return static_cast<float>(*reinterpret_cast<const Half*>(byte));
  if (type == CodeType::kBFloat16) return static_cast<float>(*reinterpret_cast<const BFloat16*>(byte));
  const int sign = is_unsigned(type) ? 0 : 1 << (bits_of(type) - 1);
  return static_cast<float>(((std::to_integer<int>(*byte) >> bit & ((1 << bits_of(type)) - 1)) ^ sign) -
                            sign);
}

}  // namespace

std::optional<Packing> with_encoding(Packing order, const ConstantPtr& weights) {
  if (weights->layout().dtype == dtype::Float32() && !stated_encoding(*weights)) return std::nullopt;
  const std::optional<Encoding> encoding = choose_encoding(weights, order);
  if (!encoding) return std::nullopt;
  return with_parts(order, *encoding, PackedOrder(order));
}

Encoding encoding_to_pack(const ConstantPtr& weights, const Packing& packing) {
  std::optional<Encoding> encoding = choose_encoding(weights, packing);
  if (!encoding || with_parts(packing, *encoding, PackedOrder(packing)) != packing)
    fail<InternalError>("weights cannot be packed as {}", packing.to_string());
  return *std::move(encoding);
}

void pack_encoded(const Encoding& encoding, const Packing& packing, const WeightSlice& slice,
                  std::byte* target, PieceReader& reader) {
  const Packing own = packing.of_slice(slice);
  std::memset(target, 0, own.layout().span().dist_byte());
  for (uint8_t i = 0; i < Encoding::kParts; ++i) {
    const int bits = bits_of(packing.parts[i].type);
    const auto write = bits == 32   ? pack_part<uint32_t>
                       : bits == 16 ? pack_part<uint16_t>
                                    : pack_part<uint8_t>;
    if (bits > 0) write(encoding.parts[i], Encoding::Part{i}, own, slice, target, reader);
  }
  if (packing.has_sums) write_sums(own, target);
}

EncodedPanel EncodedPanel::in(const Packing& packing, const std::byte* matrix, int64_t rows, int64_t column) {
  const auto [first, width] =
      packing.locate_column(column - column % packing.panel_width, packing.column_words(rows));
  EncodedPanel panel{.packing = packing, .words = matrix + first * kWordBytes, .width = width};
  for (uint8_t i = 0; i < Encoding::kParts; ++i)
    panel.starts[i] =
        packing.words_before(Encoding::Part{i}, rows) * width * static_cast<ptrdiff_t>(kWordBytes);
  return panel;
}

void EncodedPanel::decode(int64_t column, int64_t first_row, std::span<float> values) const {
  const auto join = [&](Encoding::Part index, const auto& combine) {
    const PackedPart part = packing.parts[index];
    if (!part) return;
    int64_t number = first_row / part.block;
    for (int64_t done = 0; done < std::ssize(values); ++number) {
      const int64_t bit = part.locate(number, column, width);
      const float value = load_value(words + (starts[index] + bit / 8), bit % 8, part.type);
      const int64_t end = std::min((number + 1) * part.block - first_row, std::ssize(values));
      for (; done < end; ++done) combine(values[done], value);
    }
  };
  join(Encoding::kCodes, [](float& weight, float code) { weight = code; });
  join(Encoding::kZeros, [](float& weight, float zero) { weight -= zero; });
  join(Encoding::kScales, [](float& weight, float scale) { weight *= scale; });
  join(Encoding::kOffsets, [](float& weight, float offset) { weight += offset; });
}

}  // namespace inlay

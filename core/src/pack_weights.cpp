// Brings a weight's elements into the order of a packing, a piece at a time.

#include <algorithm>
#include <bit>
#include <cstring>

#include "encoded_packing.h"
#include "packed_order.h"

namespace inlay {
namespace {

// Four floats in a register of any machine, as bits: arithmetic on denormals is the very thing that is slow.
using Quad = uint32_t __attribute__((vector_size(16)));

Quad load_quad(const float* first) {
  Quad quad;
  std::memcpy(&quad, first, sizeof(quad));
  return quad;
}

void store_quad(float* first, Quad quad) { std::memcpy(first, &quad, sizeof(quad)); }

constexpr uint32_t kSign = 0x8000'0000;
constexpr uint32_t kExponent = 0x7f80'0000;

Quad flushed(Quad bits) { return bits & (std::bit_cast<Quad>((bits & kExponent) != 0) | kSign); }

float flushed(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits & kExponent) == 0 ? bits & kSign : bits);
}

std::array<Quad, 4> load_transposed(const float* first, ptrdiff_t stride) {
  const Quad a = load_quad(first);
  const Quad b = load_quad(first + stride);
  const Quad c = load_quad(first + 2 * stride);
  const Quad d = load_quad(first + 3 * stride);
  const Quad low_ab = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Quad low_cd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Quad high_ab = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Quad high_cd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  return {__builtin_shufflevector(low_ab, low_cd, 0, 1, 4, 5),
          __builtin_shufflevector(low_ab, low_cd, 2, 3, 6, 7),
          __builtin_shufflevector(high_ab, high_cd, 0, 1, 4, 5),
          __builtin_shufflevector(high_ab, high_cd, 2, 3, 6, 7)};
}

/// Some channels of some columns of one matrix, with all their taps. Columns count from the slice's first,
/// and start at a panel. Strides are in elements.
struct Patch {
  const float* first;
  int64_t matrix;
  BoxAxis columns;
  BoxAxis channels;
  ptrdiff_t column_stride;
  ptrdiff_t channel_stride;
  ptrdiff_t tap_stride;
};

/// Writes patches to their places among the packed weights.
class PatchWriter {
 public:
  PatchWriter(const Packing& packing, float* target)
      : packing_(packing), order_(packing), target_(target), rows_(packing.tap_count()) {}

  void write(const Patch& patch) {
    const int64_t taps = packing_.tap_count();
    for (int64_t column = 0; column < patch.columns.count; column += packing_.panel_width) {
      const int64_t count = std::min(packing_.panel_width, patch.columns.count - column);
      const int64_t width = packing_.padded(count);
      for (int64_t tap = 0; tap < taps; ++tap) {
        rows_[tap] = target_ + order_.locate(patch.matrix, tap, patch.columns.start + column).first +
                     patch.channels.start * width;
      }
      const float* const first = patch.first + column * patch.column_stride;
      const bool is_transposed = patch.channel_stride == taps && (taps == 1 || patch.tap_stride == 1);
      const int64_t done = patch.column_stride == 1 ? copy_rows(patch, first, count, width)
                           : is_transposed          ? transpose(patch, first, count, width)
                                                    : 0;
      for (int64_t tap = 0; done < width && tap < taps; ++tap) {
        for (int64_t channel = 0; channel < patch.channels.count; ++channel) {
          const float* const source = first + tap * patch.tap_stride + channel * patch.channel_stride;
          for (int64_t i = done; i < width; ++i)
            rows_[tap][channel * width + i] = i < count ? flushed(source[i * patch.column_stride]) : 0;
        }
      }
    }
  }

 private:
  // These two take the panel's columns four at a time, and return how many they have done.

  int64_t copy_rows(const Patch& patch, const float* first, int64_t count, int64_t width) const {
    const int64_t in_quads = count / 4 * 4;
    for (int64_t tap = 0; tap < std::ssize(rows_); ++tap) {
      const float* source = first + tap * patch.tap_stride;
      float* row = rows_[tap];
      for (int64_t left = patch.channels.count; left > 0;
           --left, source += patch.channel_stride, row += width) {
        for (int64_t i = 0; i < in_quads; i += 4) store_quad(row + i, flushed(load_quad(source + i)));
      }
    }
    return in_quads;
  }

  int64_t transpose(const Patch& patch, const float* first, int64_t count, int64_t width) const {
    const int64_t in_quads = count / 4 * 4;
    const int64_t taps = std::ssize(rows_);
    const int64_t length = patch.channels.count * taps;
    const ptrdiff_t stride = patch.column_stride;
    int64_t tap = 0;
    int64_t offset = 0;
    const auto next_row = [&] {
      float* const row = rows_[tap] + offset;
      if (++tap == taps) {
        tap = 0;
        offset += width;
      }
      return row;
    };
    int64_t k = 0;
    for (; k + 4 <= length; k += 4) {
      const std::array rows{next_row(), next_row(), next_row(), next_row()};
      for (int64_t i = 0; i < in_quads; i += 4) {
        const auto [a, b, c, d] = load_transposed(first + i * stride + k, stride);
        store_quad(rows[0] + i, flushed(a));
        store_quad(rows[1] + i, flushed(b));
        store_quad(rows[2] + i, flushed(c));
        store_quad(rows[3] + i, flushed(d));
      }
    }
    for (; k < length; ++k) {
      float* const row = next_row();
      for (int64_t i = 0; i < in_quads; ++i) row[i] = flushed(first[i * stride + k]);
    }
    return in_quads;
  }

  Packing packing_;
  PackedOrder order_;
  float* target_;
  /// By tap, the patch's first row in the present panel.
  std::vector<float*> rows_;
};

/// Calls `visit(patch)` for patches of the slice, whose elements and strides are still to be filled in.
template <class Visit>
void for_each_patch(const Packing& packing, const WeightSlice& slice, int64_t columns, int64_t channels,
                    const Visit& visit) {
  for (int64_t matrix = 0; matrix < slice.matrices; ++matrix) {
    for (int64_t column = 0; column < slice.columns; column += columns) {
      for (int64_t channel = 0; channel < packing.channels; channel += channels) {
        visit(Patch{.matrix = matrix,
                    .columns = {column, std::min(columns, slice.columns - column)},
                    .channels = {channel, std::min(channels, packing.channels - channel)}});
      }
    }
  }
}

/// Calls `visit(patch)` for patches that `reader` has read from `source`, which has `PackedOrder::shape`.
template <class Visit>
void read_patches(const ConstantPtr& source, const Packing& packing, const WeightSlice& slice,
                  PieceReader& reader, const Visit& visit) {
  // A piece is whole panels, and about as long as wide, since a file may hold it in either orientation.
  constexpr int64_t kSide = 512;
  const PackedOrder order(packing);
  const int64_t taps = packing.tap_count();
  const int64_t wanted_columns = std::max(kSide, kPieceElements / (taps * packing.channels));
  const int64_t columns = std::max<int64_t>(wanted_columns / packing.panel_width, 1) * packing.panel_width;
  const int64_t channels = std::max<int64_t>(kPieceElements / (taps * std::min(columns, slice.columns)), 1);
  Box box = whole_box(order.shape());
  for_each_patch(packing, slice, columns, channels, [&](Patch patch) {
    box[PackedOrder::kMatrixAxis] = {slice.first_matrix + patch.matrix};
    box[order.column_axis()] = {slice.first_column + patch.columns.start, patch.columns.count};
    box[order.channel_axis()] = patch.channels;
    const HostTensorND piece = reader.read(source, box);
    const ptrdiff_t* const strides = piece.layout().stride;
    patch.first = piece.ptr<float>();
    patch.column_stride = strides[order.column_axis()];
    patch.channel_stride = strides[order.channel_axis()];
    patch.tap_stride = strides[PackedOrder::kTapAxis];
    visit(patch);
  });
}

void pack_encoded_in_slices(const ConstantPtr& weights, const Packing& packing, PieceReader& reader,
                            const PackedSink& sink) {
  const Encoding encoding = encoding_to_pack(weights, packing);
  const int64_t columns =
      std::max<int64_t>(kPieceElements / packing.column_words() / packing.panel_width, 1) *
      packing.panel_width;
  std::vector<float> words;
  for (int64_t matrix = 0; matrix < packing.matrices; ++matrix) {
    for (int64_t column = 0; column < packing.columns; column += columns) {
      const WeightSlice slice{matrix, 1, column, std::min(columns, packing.columns - column)};
      words.resize(packing.of_slice(slice).layout().total_nr_elems());
      pack_encoded(encoding, packing, slice, reinterpret_cast<std::byte*>(words.data()), reader);
      const float* next = words.data();
      for_each_run(packing, slice, [&](int64_t first, int64_t count) {
        sink(first, {std::exchange(next, next + count), static_cast<size_t>(count)});
      });
    }
  }
}

}  // namespace

void flush_denormals(std::span<float> values) {
  for (float& value : values) value = flushed(value);
}

void fill_panel(const float* first, int64_t rows, ptrdiff_t row_stride, int64_t columns,
                ptrdiff_t column_stride, int64_t width, float* panel) {
  const int64_t in_quads = columns / 4 * 4;
  for (int64_t row = 0; column_stride == 1 && row < rows; ++row) {
    for (int64_t i = 0; i < in_quads; i += 4)
      store_quad(panel + row * width + i, load_quad(first + row * row_stride + i));
  }
  for (int64_t i = 0; column_stride != 1 && i < in_quads; i += 4) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* const from = first + row * row_stride + i * column_stride;
      const std::array quad{from[0], from[column_stride], from[2 * column_stride], from[3 * column_stride]};
      std::memcpy(panel + row * width + i, quad.data(), sizeof(quad));
    }
  }
  for (int64_t column = in_quads; column < width; ++column) {
    for (int64_t row = 0; row < rows; ++row)
      panel[row * width + column] = column < columns ? first[row * row_stride + column * column_stride] : 0;
  }
}

void pack(const ConstantPtr& weights, const Packing& packing, PieceReader& reader, const PackedSink& sink) {
  if (packing.is_encoded()) return pack_encoded_in_slices(weights, packing, reader, sink);
  const PackedOrder order(packing);
  std::vector<float> panel;
  read_patches(reshaped(weights, order.shape()), packing, packing.whole(), reader, [&](const Patch& patch) {
    for (int64_t column = 0; column < patch.columns.count; column += packing.panel_width) {
      for (int64_t tap = 0; tap < packing.tap_count(); ++tap) {
        const auto [first, width] = order.locate(patch.matrix, tap, patch.columns.start + column);
        panel.resize(patch.channels.count * width);
        fill_panel(patch.first + tap * patch.tap_stride + column * patch.column_stride, patch.channels.count,
                   patch.channel_stride, std::min(packing.panel_width, patch.columns.count - column),
                   patch.column_stride, width, panel.data());
        flush_denormals(panel);
        sink(first + patch.channels.start * width, panel);
      }
    }
  });
}

SlicePacker::SlicePacker(const ConstantPtr& weights, const Packing& packing) : packing_(packing) {
  if (packing.is_encoded()) {
    encoding_ = std::make_unique<const Encoding>(encoding_to_pack(weights, packing));
    return;
  }
  const PackedOrder order(packing);
  source_ = reshaped(weights, order.shape());
  const std::optional<StoredTensor> stored = stored_view(*source_);
  const int64_t taps = packing.tap_count();
  if (!stored || (taps > 1 && stored->layout.stride[PackedOrder::kTapAxis] != 1) ||
      taps * packing.panel_width * sizeof(float) > kStagingBytes)
    return;
  const auto is_run = [&](size_t axis) {
    return stored->layout[axis] > 1 && stored->layout.stride[axis] == taps;
  };
  reads_by_channel_ = is_run(order.column_axis());
  if (reads_by_channel_ || is_run(order.channel_axis())) stored_ = stored;
}

void SlicePacker::pack(const WeightSlice& slice, float* target, std::span<float> staging,
                       PieceReader& reader) const {
  if (encoding_)
    return pack_encoded(*encoding_, packing_, slice, reinterpret_cast<std::byte*>(target), reader);
  PatchWriter writer(packing_.of_slice(slice), target);
  if (!stored_)
    return read_patches(source_, packing_, slice, reader, [&](const Patch& patch) { writer.write(patch); });

  // A patch is as long as it can be in the direction in which the file is contiguous.
  const int64_t taps = packing_.tap_count();
  const int64_t room = std::ssize(staging) / taps;
  const int64_t panels =
      std::max<int64_t>(room / (reads_by_channel_ ? 8 : packing_.channels) / packing_.panel_width, 1);
  const int64_t columns = panels * packing_.panel_width;
  const ptrdiff_t* const strides = stored_->layout.stride;
  const ptrdiff_t column_stride = strides[packing_.columns_first ? 1 : 2];
  const ptrdiff_t channel_stride = strides[packing_.columns_first ? 2 : 1];
  for_each_patch(packing_, slice, columns, room / std::min(columns, slice.columns), [&](Patch patch) {
    const int64_t first = (slice.first_matrix + patch.matrix) * strides[PackedOrder::kMatrixAxis] +
                          (slice.first_column + patch.columns.start) * column_stride +
                          patch.channels.start * channel_stride;
    const int64_t run = taps * (reads_by_channel_ ? patch.columns : patch.channels).count;
    stored_->file->read_runs(reinterpret_cast<std::byte*>(staging.data()),
                             stored_->offset + first * sizeof(float), run * sizeof(float),
                             (reads_by_channel_ ? patch.channels : patch.columns).count,
                             (reads_by_channel_ ? channel_stride : column_stride) * sizeof(float));
    patch.first = staging.data();
    patch.column_stride = reads_by_channel_ ? taps : run;
    patch.channel_stride = reads_by_channel_ ? run : taps;
    patch.tap_stride = 1;
    writer.write(patch);
  });
}

}  // namespace inlay

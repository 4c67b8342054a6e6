#include "inlay/core/packing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "checked_math.h"

namespace inlay {
namespace {

// Four floats in a register of any machine.
using Quad = std::array<float, 4>;

// By their bits, since arithmetic on denormals is the very thing that is slow.
void flush_denormals(std::span<float> values) {
  constexpr uint32_t kSign = 0x8000'0000;
  constexpr uint32_t kExponent = 0x7f80'0000;
  for (float& value : values) {
    const auto bits = std::bit_cast<uint32_t>(value);
    if ((bits & kExponent) == 0) value = std::bit_cast<float>(bits & kSign);
  }
}

/// The tensor with one axis each for its matrices, channels, columns and taps, and where the packed weights
/// have their elements.
class PackedOrder {
 public:
  static constexpr size_t kMatrixAxis = 0;
  static constexpr size_t kTapAxis = 3;

  explicit PackedOrder(const Packing& packing) : packing_(packing), taps_(packing.tap_count()) {
    int64_t earlier = 0;
    for (const std::vector<int64_t>& members : packing.tap_classes()) {
      for (int64_t i = 0; i < std::ssize(members); ++i) taps_[members[i]] = {earlier, std::ssize(members), i};
      earlier += std::ssize(members);
    }
  }

  size_t column_axis() const { return packing_.columns_first ? 1 : 2; }
  size_t channel_axis() const { return packing_.columns_first ? 2 : 1; }

  TensorShape shape() const {
    TensorShape shape{static_cast<size_t>(packing_.matrices), 0, 0, taps_.size()};
    shape[column_axis()] = static_cast<size_t>(packing_.columns);
    shape[channel_axis()] = static_cast<size_t>(packing_.channels);
    return shape;
  }

  /// The place of a column's element for channel 0, and the distance to the next channel's.
  std::pair<int64_t, int64_t> locate(int64_t matrix, int64_t tap, int64_t column) const {
    const auto [earlier_taps, class_size, number] = taps_[tap];
    const int64_t tap_size = packing_.channels * packing_.padded(packing_.columns);
    const auto [in_matrix, row_stride] = packing_.locate_column(column, class_size * packing_.channels);
    return {(earlier_taps * packing_.matrices + matrix * class_size) * tap_size + in_matrix +
                number * packing_.channels * row_stride,
            row_stride};
  }

 private:
  struct Tap {
    int64_t in_earlier_classes;
    int64_t class_size;
    int64_t number_in_class;
  };

  Packing packing_;
  std::vector<Tap> taps_;
};

class UnpackRecipe final : public PieceRecipe {
 public:
  UnpackRecipe(ConstantPtr packed, const Packing& packing)
      : packed_(std::move(packed)), packing_(packing), order_(packing) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    TensorShape shape;
    for (const BoxAxis& axis : box) shape[shape.ndim++] = static_cast<size_t>(axis.count);
    const HostTensorND piece(CompNode(), shape);
    const ptrdiff_t* const strides = piece.layout().stride;
    const BoxAxis& matrices = box[PackedOrder::kMatrixAxis];
    const BoxAxis& taps = box[PackedOrder::kTapAxis];
    for (int64_t matrix = 0; matrix < matrices.count; ++matrix) {
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        read_matrix(reader, box, matrices.start + matrix * matrices.step, taps.start + tap * taps.step,
                    piece.ptr<float>() + matrix * strides[PackedOrder::kMatrixAxis] + tap, strides);
      }
    }
    return piece;
  }

 private:
  void read_matrix(PieceReader& reader, const Box& box, int64_t matrix, int64_t tap, float* target,
                   const ptrdiff_t* strides) const {
    const BoxAxis& channels = box[order_.channel_axis()];
    const BoxAxis& columns = box[order_.column_axis()];
    HostTensorND rows;
    for (int64_t i = 0, held_panel = -1; i < columns.count; ++i) {
      const int64_t column = columns.start + i * columns.step;
      const int64_t panel = column / packing_.panel_width;
      const auto [first, width] = order_.locate(matrix, tap, panel * packing_.panel_width);
      if (std::exchange(held_panel, panel) != panel)
        rows = reader.read(
            packed_, {{first + channels.start * width, (channels.last() - channels.start + 1) * width}});
      const float* const source = rows.ptr<float>() + column % packing_.panel_width;
      for (int64_t k = 0; k < channels.count; ++k)
        target[i * strides[order_.column_axis()] + k * strides[order_.channel_axis()]] =
            source[k * channels.step * width];
    }
  }

  ConstantPtr packed_;
  Packing packing_;
  PackedOrder order_;
};

}  // namespace

std::vector<std::vector<int64_t>> Packing::tap_classes() const {
  std::vector<std::vector<int64_t>> classes{{0}};
  for (size_t axis = 0; axis < kTapAxes; ++axis) {
    std::vector<std::vector<int64_t>> finer;
    for (const std::vector<int64_t>& outer : classes) {
      for (int64_t lowest = 0; lowest < std::min(periods[axis], taps[axis]); ++lowest) {
        std::vector<int64_t>& members = finer.emplace_back();
        for (const int64_t number : outer) {
          for (int64_t tap = lowest; tap < taps[axis]; tap += periods[axis])
            members.push_back(number * taps[axis] + tap);
        }
      }
    }
    classes = std::move(finer);
  }
  if (reverses_taps) std::ranges::for_each(classes, std::ranges::reverse);
  return classes;
}

void Packing::check(const TensorShape& shape) const {
  int64_t count = 1;
  for (const int64_t extent : {matrices, channels, columns, taps[0], taps[1], taps[2]})
    count = checked_mul(count, std::max<int64_t>(extent, 0));
  constexpr int64_t kMostLanes = 1024;
  const auto is_period = [](int64_t period) { return period >= 1 && period <= INT32_MAX; };
  if (count == 0 || count > INT64_MAX / kMostLanes / 8 ||
      static_cast<size_t>(count) != shape.total_nr_elems() || !std::ranges::all_of(periods, is_period) ||
      lanes < 1 || lanes > kMostLanes || panel_width < 1 || panel_width % lanes != 0) {
    fail("the packing {} does not fit the shape {}", to_string(), shape.to_string());
  }
}

std::string Packing::to_string() const {
  const auto list = [](const std::array<int64_t, kTapAxes>& numbers) {
    return inlay::to_string(Dims(numbers.begin(), numbers.end()));
  };
  std::string text = fmt::format(columns_first ? fmt::runtime("{0} x {2} columns x {1} channels")
                                               : fmt::runtime("{0} x {1} channels x {2} columns"),
                                 matrices, channels, columns);
  if (taps != Packing().taps) text += fmt::format(" x {} taps", list(taps));
  if (periods != Packing().periods) text += " by " + list(periods);
  return text + fmt::format("{} in panels of {}/{}", reverses_taps ? " reversed" : "", panel_width, lanes);
}

void fill_panel(const float* first, int64_t rows, ptrdiff_t row_stride, int64_t columns,
                ptrdiff_t column_stride, int64_t width, float* panel) {
  const int64_t in_quads = columns / 4 * 4;
  for (int64_t row = 0; column_stride == 1 && row < rows; ++row) {
    for (int64_t i = 0; i < in_quads; i += 4)
      std::memcpy(panel + row * width + i, first + row * row_stride + i, sizeof(Quad));
  }
  for (int64_t i = 0; column_stride != 1 && i < in_quads; i += 4) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* const from = first + row * row_stride + i * column_stride;
      const Quad quad{from[0], from[column_stride], from[2 * column_stride], from[3 * column_stride]};
      std::memcpy(panel + row * width + i, quad.data(), sizeof(Quad));
    }
  }
  for (int64_t column = in_quads; column < width; ++column) {
    for (int64_t row = 0; row < rows; ++row)
      panel[row * width + column] = column < columns ? first[row * row_stride + column * column_stride] : 0;
  }
}

void pack(const ConstantPtr& weights, const Packing& packing, PieceReader& reader, const PackedSink& sink) {
  const PackedOrder order(packing);
  const ConstantPtr source = reshaped(weights, order.shape());
  // A piece is whole panels, and about as long as wide, since a file may hold it in either orientation.
  constexpr int64_t kSide = 512;
  const int64_t taps = packing.tap_count();
  const int64_t wanted_columns = std::max(kSide, kPieceElements / (taps * packing.channels));
  const int64_t piece_columns =
      std::max<int64_t>(wanted_columns / packing.panel_width, 1) * packing.panel_width;
  const int64_t piece_channels = std::clamp<int64_t>(
      kPieceElements / (taps * std::min(piece_columns, packing.columns)), 1, packing.channels);
  std::vector<float> panel(piece_channels * packing.padded(std::min(packing.panel_width, packing.columns)));

  Box box = whole_box(order.shape());
  BoxAxis& columns = box[order.column_axis()];
  BoxAxis& channels = box[order.channel_axis()];
  const auto pack_box = [&] {
    const HostTensorND piece = reader.read(source, box);
    const ptrdiff_t* const strides = piece.layout().stride;
    const ptrdiff_t column_stride = strides[order.column_axis()];
    for (int64_t column = 0; column < columns.count; column += packing.panel_width) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const auto [first, width] =
            order.locate(box[PackedOrder::kMatrixAxis].start, tap, columns.start + column);
        fill_panel(piece.ptr<float>() + tap * strides[PackedOrder::kTapAxis] + column * column_stride,
                   channels.count, strides[order.channel_axis()],
                   std::min(packing.panel_width, columns.count - column), column_stride, width, panel.data());
        const std::span filled = std::span(panel).first(channels.count * width);
        flush_denormals(filled);
        sink(first + channels.start * width, filled);
      }
    }
  };
  for (int64_t matrix = 0; matrix < packing.matrices; ++matrix) {
    box[PackedOrder::kMatrixAxis] = {matrix};
    for (int64_t column = 0; column < packing.columns; column += piece_columns) {
      columns = {column, std::min(piece_columns, packing.columns - column)};
      for (int64_t channel = 0; channel < packing.channels; channel += piece_channels) {
        channels = {channel, std::min(piece_channels, packing.channels - channel)};
        pack_box();
      }
    }
  }
}

ConstantPtr unpacked(ConstantPtr packed, const Packing& packing, const TensorShape& shape) {
  return reshaped(make_piecewise(dtype::Float32(), PackedOrder(packing).shape(),
                                 std::make_shared<const UnpackRecipe>(std::move(packed), packing)),
                  shape);
}

}  // namespace inlay

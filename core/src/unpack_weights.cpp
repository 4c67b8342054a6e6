// Packed weights as the tensor that they were made from.

#include "inlay/core/elements.h"
#include "packed_order.h"

namespace inlay {
namespace {

class UnpackRecipe final : public PieceRecipe {
 public:
  UnpackRecipe(ConstantPtr packed, const Packing& packing, DType dtype)
      : packed_(std::move(packed)), packing_(packing), order_(packing), dtype_(dtype) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const HostTensorND piece(CompNode(), shape_of(box));
    const ptrdiff_t* const strides = piece.layout().stride;
    const BoxAxis& matrices = box[PackedOrder::kMatrixAxis];
    const BoxAxis& taps = box[PackedOrder::kTapAxis];
    for (int64_t matrix = 0; matrix < matrices.count; ++matrix) {
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        (this->*(packing_.is_encoded() ? &UnpackRecipe::decode_matrix : &UnpackRecipe::read_matrix))(
            reader, box, matrices.start + matrix * matrices.step, taps.start + tap * taps.step,
            piece.ptr<float>() + matrix * strides[PackedOrder::kMatrixAxis] + tap, strides);
      }
    }
    if (dtype_ == dtype::Float32()) return piece;
    const HostTensorND narrow(CompNode(), piece.shape(), dtype_);
    const int shift = packing_.has_sums && dtype_ == dtype::Uint8() ? 128 : 0;
    for (size_t i = 0, count = piece.shape().total_nr_elems(); i < count; ++i) {
      const double value = piece.ptr<float>()[i];
      store_real(narrow.raw_ptr() + i * dtype_.size(), dtype_, shift == 0 ? value : value + shift);
    }
    return narrow;
  }

  std::vector<ConstantPtr> sources() const override { return {packed_}; }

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

  void decode_matrix(PieceReader& reader, const Box& box, int64_t matrix, int64_t tap, float* target,
                     const ptrdiff_t* strides) const {
    const BoxAxis& channels = box[order_.channel_axis()];
    const BoxAxis& columns = box[order_.column_axis()];
    std::vector<float> values(static_cast<size_t>(channels.last() - channels.start + 1));
    std::vector<std::byte> words;
    std::optional<EncodedPanel> held;
    for (int64_t i = 0, held_start = -1; i < columns.count; ++i) {
      const int64_t column = columns.start + i * columns.step;
      const PackedOrder::Panel panel = order_.panel_of(matrix, tap, column);
      const int64_t row = panel.tap_row + channels.start;
      if (std::exchange(held_start, panel.first_word) != panel.first_word)
        held.emplace(read_rows(reader, panel, row, row + std::ssize(values) - 1, words));
      held.value().decode(column % packing_.panel_width, row, values);
      for (int64_t k = 0; k < channels.count; ++k)
        target[i * strides[order_.column_axis()] + k * strides[order_.channel_axis()]] =
            values[k * channels.step];
    }
  }

  /// Reads into `words` just what these rows of the panel need.
  EncodedPanel read_rows(PieceReader& reader, const PackedOrder::Panel& panel, int64_t first_row,
                         int64_t last_row, std::vector<std::byte>& words) const {
    EncodedPanel found{.packing = packing_, .width = panel.width};
    words.clear();
    for (uint8_t i = 0; i < Encoding::kParts; ++i) {
      const PackedPart& part = packing_.parts[i];
      if (!part) continue;
      const int64_t first = part.locate(first_row / part.block, 0, panel.width) / 32;
      const int64_t count = part.locate(last_row / part.block, panel.width - 1, panel.width) / 32 - first + 1;
      const int64_t start = packing_.words_before(Encoding::Part{i}, panel.rows) * panel.width;
      const HostTensorND piece = reader.read(packed_, {{panel.first_word + start + first, count}});
      found.starts[i] = std::ssize(words) - first * static_cast<ptrdiff_t>(kWordBytes);
      words.insert(words.end(), piece.raw_ptr(), piece.raw_ptr() + count * kWordBytes);
    }
    found.words = words.data();
    return found;
  }

  ConstantPtr packed_;
  Packing packing_;
  PackedOrder order_;
  DType dtype_;
};

/// A saved plan has one for each packed weight and reads few of them, so the full recipe is made for each
/// read.
class LazyUnpackRecipe final : public PieceRecipe {
 public:
  LazyUnpackRecipe(ConstantPtr packed, const Packing& packing, const TensorShape& shape, DType dtype)
      : packed_(std::move(packed)), packing_(packing), shape_(shape), dtype_(dtype) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    ConstantPtr matrices = make_piecewise(dtype_, PackedOrder(packing_).shape(),
                                          std::make_shared<const UnpackRecipe>(packed_, packing_, dtype_));
    return reader.read(reshaped(std::move(matrices), shape_), box);
  }

  std::vector<ConstantPtr> sources() const override { return {packed_}; }

 private:
  ConstantPtr packed_;
  Packing packing_;
  TensorShape shape_;
  DType dtype_;
};

}  // namespace

ConstantPtr unpacked(ConstantPtr packed, const Packing& packing, const TensorShape& shape, DType dtype) {
  return make_piecewise(dtype, shape,
                        std::make_shared<const LazyUnpackRecipe>(std::move(packed), packing, shape, dtype));
}

}  // namespace inlay

#include "inlay/core/packing.h"

#include <algorithm>

#include "checked_math.h"
#include "packed_order.h"

namespace inlay {
namespace {

class UnpackRecipe final : public PieceRecipe {
 public:
  UnpackRecipe(ConstantPtr packed, const Packing& packing)
      : packed_(std::move(packed)), packing_(packing), order_(packing) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    const HostTensorND piece(CompNode(), shape_of(box));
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

  ConstantPtr packed_;
  Packing packing_;
  PackedOrder order_;
};

/// A saved plan has one for each packed weight and reads few of them, so the full recipe is made for each
/// read.
class LazyUnpackRecipe final : public PieceRecipe {
 public:
  LazyUnpackRecipe(ConstantPtr packed, const Packing& packing, const TensorShape& shape)
      : packed_(std::move(packed)), packing_(packing), shape_(shape) {}

  HostTensorND read(PieceReader& reader, const Box& box) const override {
    ConstantPtr matrices = make_piecewise(dtype::Float32(), PackedOrder(packing_).shape(),
                                          std::make_shared<const UnpackRecipe>(packed_, packing_));
    return reader.read(reshaped(std::move(matrices), shape_), box);
  }

  std::vector<ConstantPtr> sources() const override { return {packed_}; }

 private:
  ConstantPtr packed_;
  Packing packing_;
  TensorShape shape_;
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

Packing Packing::of_slice(const WeightSlice& slice) const {
  Packing part = *this;
  part.matrices = slice.matrices;
  part.columns = slice.columns;
  return part;
}

void for_each_run(const Packing& packing, const WeightSlice& slice,
                  const std::function<void(int64_t first, int64_t count)>& visit) {
  const int64_t width = packing.padded(packing.columns);
  int64_t class_start = 0;
  const auto visit_class = [&](int64_t taps) {
    const int64_t rows = taps * packing.channels;
    visit(class_start + (slice.first_matrix * width + slice.first_column) * rows,
          slice.matrices * packing.padded(slice.columns) * rows);
    class_start += packing.matrices * width * rows;
  };
  if (packing.periods == Packing().periods) return visit_class(packing.tap_count());
  for (const std::vector<int64_t>& members : packing.tap_classes()) visit_class(std::ssize(members));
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

ConstantPtr unpacked(ConstantPtr packed, const Packing& packing, const TensorShape& shape) {
  return make_piecewise(dtype::Float32(), shape,
                        std::make_shared<const LazyUnpackRecipe>(std::move(packed), packing, shape));
}

}  // namespace inlay

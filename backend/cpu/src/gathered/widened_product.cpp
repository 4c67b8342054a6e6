// Float32 sums of halves or of encoded weights, which are widened a tile at a time.

#include "gathered/tiles.h"
#include "gathered/window_gatherer.h"
#include "inlay/core/parallel.h"
#include "products/float_weights.h"

namespace inlay::cpu {
namespace gathered {
namespace {

enum class Method : uint8_t {
  /// The weights are widened on the stack, for all rows of a block.
  kWidened,
  /// They are widened in registers, with the same results.
  kOneRow,
  /// The inputs are rounded to `InputBlock`s.
  kQuantizedInputs,
};

constexpr int64_t kSpareFloats = kDepthUnit * kGroupWidth;

/// The depth for which the spare room holds a group's zero points and scales.
constexpr int64_t depth_of_factors(int64_t block) { return kSpareFloats / (2 * kGroupWidth) * block; }

Method choose_method(const Product& product, const FloatSetup& setup) {
  const std::optional<EncodedMatrix> matrix = product.encoded_matrix(0);
  if (!matrix || matrix->part(Encoding::kOffsets)) return Method::kWidened;
  const CodeType codes = matrix->part(Encoding::kCodes).type;
  const auto has_blocks = [&](int64_t block) {
    return is_integer(codes) && product.weights.depth() % block == 0 &&
           matrix->is_even_for(Encoding::kZeros, block) && matrix->is_even_for(Encoding::kScales, block);
  };
  if (setup.may_quantize_data && bits_of(codes) == 4 && has_blocks(InputBlock::kSize))
    return Method::kQuantizedInputs;
  const bool is_plain =
      !is_integer(codes) && !matrix->part(Encoding::kZeros) && !matrix->part(Encoding::kScales);
  const bool has_kernel = (is_plain || has_blocks(kOneRowBlock)) && FloatTiles::get().one_row(codes);
  return has_kernel && count_positions(as_span(product.windows.slides)) == 1 ? Method::kOneRow
                                                                             : Method::kWidened;
}

EngineCosts costs_of(Method method) {
  if (method == Method::kQuantizedInputs)
    return {kDepthUnit / InputBlock::kSize * ptrdiff_t{sizeof(InputBlock)},
            depth_of_factors(InputBlock::kSize), 10, 1};
  return {kDepthUnit * kFloatBytes, method == Method::kOneRow ? depth_of_factors(kOneRowBlock) : kDepthUnit,
          1.5, 2.5};
}

/// For a few rows, copying the scales first would wait for main memory with nothing else to do.
bool reads_scales_in_place(const EncodedMatrix& matrix, const Tiles& tiles) {
  const PackedPart& scales = matrix.part(Encoding::kScales);
  return tiles.rows <= 2 && scales.type == CodeType::kFloat32 && !scales.is_shared &&
         scales.block == tiles.block;
}

Tiles::Factors scales_in(const EncodedMatrix& matrix, const Piece& piece, int64_t block) {
  const EncodedMatrix::Column column = matrix.column(piece.columns.begin);
  const auto* const scales = reinterpret_cast<const float*>(matrix.words_of(Encoding::kScales, column));
  return {scales + piece.depths.begin / block * column.width + column.place, column.width,
          matrix.panel_words()};
}

class WidenedEngine final : public Engine {
 public:
  WidenedEngine(const Product& product, const FloatSetup& setup, Method method, int64_t instance)
      : product_(product),
        setup_(setup),
        method_(method),
        gatherer_(product, instance),
        widen_(product.input_dtype, dtype::Float32()),
        weights_(product, instance),
        route_(setup.epilogue.route(product.windows.columns)) {}

  Plane gather(Interval rows, Interval depths, const Plane& room, bool /*is_first_gather*/) override {
    if (method_ != Method::kQuantizedInputs) {
      gather_floats(rows, depths, {room.data, room.row_stride, kFloatBytes});
      return room;
    }
    for (int64_t first = depths.begin; first < depths.end; first += kSpareFloats) {
      const int64_t count = std::min(kSpareFloats, depths.end - first);
      for (int64_t row = rows.begin; row < rows.end; row += kSpareFloats / count) {
        const Interval some{row, std::min(row + kSpareFloats / count, rows.end)};
        gather_floats(some, {first, first + count}, Plane::of(spare_, count));
        const Plane target = room.from(row - rows.begin, (first - depths.begin) / kDepthUnit);
        for (int64_t i = 0; i < some.size(); ++i)
          InputPasses::get().quantize(spare_ + i * count, count / InputBlock::kSize,
                                      target.row<InputBlock>(i));
      }
    }
    return room;
  }

  void multiply(const Piece& piece) override {
    Tiles tiles(piece, weights_.encoded(), product_.weights.columns.count);
    if (method_ == Method::kWidened) {
      weights_.load(piece.depths, piece.columns, kEncodedLanes, spare_, kGroupWidth);
      tiles.weights = {spare_, kGroupWidth, kEncodedPanelWidth};
      return float_tiles_.multiply(tiles);
    }
    const EncodedMatrix& matrix = *weights_.encoded();
    const CodeType codes = matrix.part(Encoding::kCodes).type;
    tiles.read_codes(piece, matrix);
    const bool has_short_blocks = !matrix.is_even_for(Encoding::kZeros, InputBlock::kSize) ||
                                  !matrix.is_even_for(Encoding::kScales, InputBlock::kSize);
    tiles.block = has_short_blocks ? kOneRowBlock : InputBlock::kSize;
    const auto decode = [&](Encoding::Part part, float* target) {
      const ptrdiff_t stride = matrix.decode_part(
          part, piece.depths, tiles.block, {piece.columns.begin, piece.columns.begin + tiles.columns}, target,
          kGroupWidth, 2 * matrix.panel_words() * ptrdiff_t{kWordBytes});
      return Tiles::Factors{target, stride};
    };
    if (is_integer(codes)) {
      tiles.zeros = decode(Encoding::kZeros, spare_);
      tiles.scales = reads_scales_in_place(matrix, tiles)
                         ? scales_in(matrix, piece, tiles.block)
                         : decode(Encoding::kScales, spare_ + kSpareFloats / 2);
    }
    (method_ == Method::kOneRow ? float_tiles_.one_row(codes) : IntegerTiles::get().multiply_blocks)(tiles);
  }

  void deliver(const SlotRect& results, const Plane& sums, int64_t /*first_row*/,
               int64_t /*first_column*/) override {
    const ptrdiff_t stride = sums.row_stride / kFloatBytes;
    const Destination destination = route_.destination(results, sums.row<float>(0), stride);
    if (!route_.rest || !route_.shortcut.is_empty())
      setup_.kernels.deliver({sums.row<float>(0), stride, results.rows.extent, results.columns.extent},
                             destination);
    route_.finish(results, destination);
  }

 private:
  void gather_floats(Interval rows, Interval depths, const Plane& target) const {
    gatherer_.for_each(rows, depths, [&](const WindowGatherer::Rectangle& found) {
      const Plane place = target.from(found.rows.begin, found.depths.begin);
      if (!found.source.data) {
        for (int64_t row = 0; row < found.rows.size(); ++row)
          std::fill_n(place.row<float>(row), found.depths.size(), 0.F);
      } else if (product_.prologue) {
        product_.prologue->apply(found.source, place, found.rows.size(),
                                 {depths.begin + found.depths.begin, depths.begin + found.depths.end});
      } else {
        widen_(found.source, place, found.rows.size(), found.depths.size());
      }
    });
  }

  const Product& product_;
  const FloatSetup& setup_;
  Method method_;
  const FloatTiles& float_tiles_ = FloatTiles::get();
  WindowGatherer gatherer_;
  Converter widen_;
  FloatWeights weights_;
  Epilogue::Route route_;
  /// For a piece's weights, or its zero points and scales, or inputs on their way to int8.
  alignas(64) float spare_[kSpareFloats];
};

}  // namespace
}  // namespace gathered

void multiply_widened(const Product& product, const FloatSetup& setup) {
  const gathered::Method method = gathered::choose_method(product, setup);
  const gathered::Blocks blocks(product, gathered::costs_of(method), setup.threads);
  parallel_for(blocks.threads(), blocks.task_count(), [&](int64_t number) {
    const gathered::Blocks::Task task = blocks.task(number);
    gathered::WidenedEngine engine(product, setup, method, task.instance);
    blocks.run(task, engine);
  });
}

}  // namespace inlay::cpu

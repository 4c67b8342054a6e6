// Exact int32 sums of 8-bit factors. The kernels multiply inputs x as uint8 by weights w as int8, whatever
// their dtypes, and the zero points come in afterwards. Over a depth of n:
//
//   sum (x - zx)(w - zw)  =  sum x w  -  zx (sum w - n zw)  -  zw sum x
//
// Packed weights come with their sums, and the last term is only needed for asymmetric ones.

#include <cstring>

#include "gathered/tiles.h"
#include "gathered/window_gatherer.h"
#include "inlay/core/parallel.h"
#include "movement/convert.h"
#include "products/integer_epilogue.h"

namespace inlay::cpu {
namespace gathered {
namespace {

constexpr int64_t kMostColumns = IntegerEpilogue::Columns::kMost;
/// The depth of a piece whose weights are no packed constant, and so are packed on the stack first.
constexpr int64_t kDepthOnStack = 2 * kDepthUnit;
/// The depth of a piece of packed weights, which stays in the cache while all rows of a block pass.
constexpr int64_t kDepthInCache = 8 * kDepthUnit;

bool reads_in_place(const Product& product) {
  return product.input_dtype.is_unsigned() && !IntegerTiles::get().prepare &&
         product.windows.channel_stride == 1 && product.weights.depth() % 4 == 0 &&
         WindowGatherer::is_matrix(product);
}

int32_t wrapped(int64_t number) { return static_cast<int32_t>(number); }

class IntegerEngine final : public Engine {
 public:
  IntegerEngine(const Product& product, const IntegerEpilogue& epilogue, const Blocks::Task& task,
                bool is_in_place)
      : product_(product),
        epilogue_(epilogue),
        instance_(product.instance(task.instance)),
        end_column_(task.columns.end),
        is_in_place_(is_in_place),
        gatherer_(product, task.instance),
        matrix_(product.encoded_matrix(task.instance)),
        columns_(epilogue, product.windows),
        data_zero_(unsigned_zero_point(instance_.results[epilogue.data_zero_slot()], product.input_dtype)) {
    has_row_zeros_ = std::ranges::any_of(product.windows.rows, [&](const SlotLoop& axis) {
      return axis.step[epilogue.data_zero_slot()] != 0;
    });
    const bool has_column_zeros = product.windows.columns.step[epilogue.weight_zero_slot()] != 0;
    for (int64_t column = task.columns.begin;
         column < (has_column_zeros ? end_column_ : task.columns.begin + 1); ++column)
      is_asymmetric_ = is_asymmetric_ || weight_zero(column) != 0;
  }

  Plane gather(Interval rows, Interval depths, const Plane& room, bool is_first_gather) override {
    Plane inputs = room;
    if (is_in_place_) {
      inputs = gatherer_.as_matrix().from(rows.begin, 0);
      inputs.column_stride = kDepthUnit;
    } else {
      gather_bytes(rows, depths, {room.data, room.row_stride, 1});
    }
    if (is_asymmetric_ && is_first_gather) {
      if (depths.begin == 0) std::fill_n(row_sums_, rows.size(), 0);
      passes_.add_rows(inputs, rows.size(), depths.size(), row_sums_);
    }
    if (tiles_.prepare) tiles_.prepare(inputs, rows.size(), divide_up(depths.size(), kDepthUnit));
    return inputs;
  }

  void multiply(const Piece& piece) override {
    Tiles tiles(piece, matrix_ ? &*matrix_ : nullptr, product_.weights.columns.count);
    if (matrix_) {
      tiles.read_codes(piece, *matrix_);
      return tiles_.multiply(tiles);
    }
    alignas(64) int8_t words[kDepthOnStack / 4][kGroupWidth][4] = {};
    for_each_weight(piece.depths, piece.columns, [&](int64_t row, int64_t column, int8_t weight) {
      words[static_cast<size_t>(row) / 4][column][static_cast<size_t>(row) % 4] = weight;
    });
    tiles.weights = {words, kGroupWidth, kEncodedPanelWidth};
    tiles_.multiply(tiles);
  }

  void deliver(const SlotRect& results, const Plane& sums, int64_t first_row, int64_t first_column) override {
    const auto rows = static_cast<size_t>(results.rows.extent);
    const auto count = static_cast<size_t>(results.columns.extent);
    if (first_column < loaded_.begin || first_column + results.columns.extent > loaded_.end)
      load_columns(first_column);
    const int64_t place = first_column - loaded_.begin;
    if (is_asymmetric_)
      add_outer_product(sums, {row_sums_ + first_row, rows}, {for_row_sums_ + place, count});
    if (has_row_zeros_) {
      const size_t slot = epilogue_.data_zero_slot();
      int32_t zeros[kMostRows];
      for (int64_t row = 0; row < results.rows.extent; ++row)
        zeros[row] =
            unsigned_zero_point(results.origin[slot] + row * results.rows.step[slot], product_.input_dtype);
      add_outer_product(sums, {zeros, rows}, {for_data_zeros_ + place, count});
    }
    columns_.deliver(results, sums, false, place);
  }

 private:
  int32_t weight_zero(int64_t column) const {
    const size_t slot = epilogue_.weight_zero_slot();
    return unsigned_zero_point(instance_.results[slot] + column * product_.windows.columns.step[slot],
                               product_.weight_dtype) -
           128;
  }

  /// For unpacked weights: calls `visit(row, column, weight as int8)`, with both counted from the corner.
  template <class Visit>
  void for_each_weight(Interval rows, Interval columns, const Visit& visit) const {
    const Weights& weights = instance_.weights;
    const int flip = product_.weight_dtype.is_unsigned() ? 0x80 : 0;
    weights.for_each_run(rows, [&](ptrdiff_t offset, Interval some) {
      const Plane run =
          Plane::of(product_.weight_tensor + offset, weights.channels.stride, weights.columns.stride);
      for (int64_t row = 0; row < some.size(); ++row) {
        for (int64_t column = 0; column < columns.size(); ++column) {
          visit(
              some.begin - rows.begin + row, column,
              static_cast<int8_t>(std::to_integer<int>(*run.from(row, columns.begin + column).data) ^ flip));
        }
      }
    });
  }

  // What lies past the depth in a row's last word meets weights that are 0.
  void gather_bytes(Interval rows, Interval depths, const Plane& target) const {
    const uint8_t flip = product_.input_dtype.is_unsigned() ? 0 : 0x80;
    gatherer_.for_each(rows, depths, [&](const WindowGatherer::Rectangle& found) {
      const Plane place = target.from(found.rows.begin, found.depths.begin);
      const int64_t count = found.depths.size();
      if (found.source.data && (found.source.column_stride == 1 || count == 1))
        return passes_.copy_bytes(found.source, place, found.rows.size(), count, flip);
      if (found.source.data) copy_plane(found.source, place, found.rows.size(), count, 1);
      for (int64_t row = 0; row < found.rows.size() && (flip != 0 || !found.source.data); ++row) {
        uint8_t* const bytes = place.row<uint8_t>(row);
        if (!found.source.data) std::memset(bytes, data_zero_, static_cast<size_t>(count));
        for (int64_t i = 0; found.source.data && i < count; ++i) bytes[i] ^= flip;
      }
    });
  }

  void load_columns(int64_t first) {
    loaded_ = {first, std::min(first + kMostColumns, end_column_)};
    const int64_t count = loaded_.size();
    Addresses addresses = instance_.results;
    product_.windows.columns.advance(addresses, first);
    columns_.load(addresses, count);
    alignas(64) int32_t weight_sums[kMostColumns];
    if (matrix_ && product_.weights.depth() > 0) {
      for (int64_t done = 0; done < count; done += kEncodedLanes) {
        const EncodedMatrix::Column column = matrix_->column(first + done);
        std::memcpy(weight_sums + done, matrix_->words_of(Encoding::kParts, column) + column.place,
                    kEncodedLanes * kWordBytes);
      }
    } else {
      std::fill_n(weight_sums, count, 0);
      for_each_weight({0, product_.weights.depth()}, loaded_, [&](int64_t, int64_t column, int8_t weight) {
        weight_sums[column] = wrapped(int64_t{weight_sums[column]} + weight);
      });
    }
    const auto add_to_offsets = [&](int32_t factor, const int32_t* by_column) {
      if (factor != 0)
        add_outer_product(Plane::of(columns_.offsets(), 0), {&factor, 1},
                          {by_column, static_cast<size_t>(count)});
    };
    add_to_offsets(tiles_.input_shift, weight_sums);
    if (!is_asymmetric_ && !has_row_zeros_) return add_to_offsets(-data_zero_, weight_sums);
    for (int64_t i = 0; i < count; ++i) {
      for_row_sums_[i] = -weight_zero(first + i);
      for_data_zeros_[i] = wrapped(-product_.weights.depth() * for_row_sums_[i] - weight_sums[i]);
    }
    if (!has_row_zeros_) add_to_offsets(data_zero_, for_data_zeros_);
  }

  const Product& product_;
  const IntegerEpilogue& epilogue_;
  const IntegerTiles& tiles_ = IntegerTiles::get();
  const InputPasses& passes_ = InputPasses::get();
  Product::Instance instance_;
  int64_t end_column_;
  bool is_in_place_;
  WindowGatherer gatherer_;
  std::optional<EncodedMatrix> matrix_;
  IntegerEpilogue::Columns columns_;
  /// That of the first row, which is also the padding.
  int32_t data_zero_;
  bool has_row_zeros_;
  bool is_asymmetric_ = false;
  int32_t row_sums_[kMostRows];

  /// The columns that `columns_` has, and for each the factors of `sum x` and of `zx`.
  Interval loaded_;
  int32_t for_row_sums_[kMostColumns];
  int32_t for_data_zeros_[kMostColumns];
};

}  // namespace
}  // namespace gathered

void multiply_integers(const Product& product, const IntegerEpilogue& epilogue, int threads) {
  using namespace gathered;
  const bool is_in_place = reads_in_place(product);
  // Weights that stay in the cache cost next to nothing to read again.
  constexpr int64_t kBytesInCache = 256 << 10;
  const bool is_small = product.weights.depth() * product.weights.columns.count <= kBytesInCache;
  const Blocks blocks(product,
                      {is_in_place ? 0 : IntegerTiles::get().unit_bytes,
                       product.encoding ? kDepthInCache : kDepthOnStack, is_in_place ? 0.2 : 0.6,
                       !product.encoding ? 30
                       : is_small        ? 0.1
                                         : 1},
                      threads);
  parallel_for(blocks.threads(), blocks.task_count(), [&](int64_t number) {
    const Blocks::Task task = blocks.task(number);
    IntegerEngine engine(product, epilogue, task, is_in_place);
    blocks.run(task, engine);
  });
}

}  // namespace inlay::cpu

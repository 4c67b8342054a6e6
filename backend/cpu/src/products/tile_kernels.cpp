#include "products/tile_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/tile_kernels.cpp"
#include <hwy/foreach_target.h>

#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using vec::kLanes;
using vec::kQuad;
using vec::Tile;

constexpr ptrdiff_t kCacheLine = 64;

// Delivers `values` from `column` on to `destination` from `row` and `first_column + column` on. What is less
// than a tile wide goes in narrower ones, since masked stores are slow on some CPUs.
template <class Tag, int kVectors>
HWY_INLINE void deliver_columns(const RowRun& values, int64_t column, const Destination& destination,
                                int64_t first_row, int64_t first_column) {
  using Columns = Tile<Tag, kTileRows, kVectors>;
  for (; column + Columns::kWidth <= values.width; column += Columns::kWidth) {
    Columns tile;
    tile.fill(0);
    tile.for_each(values.stride, values.rows, [&](hn::Vec<Tag>& each, ptrdiff_t at) HWY_ATTR {
      each = hn::LoadU(Tag(), values.first + column + at);
    });
    tile.deliver(destination, first_row, first_column + column, values.rows);
  }
  if constexpr (Columns::kWidth > 1) {
    using Narrower = hn::CappedTag<float, Columns::kWidth / 2>;
    if (column < values.width)
      deliver_columns<Narrower, 1>(values, column, destination, first_row, first_column);
  }
}

// Up to a tile's rows.
HWY_NOINLINE void deliver_at(const RowRun values, const Destination& destination, int64_t row,
                             int64_t column) {
  deliver_columns<vec::Tag, kPanelVectors>(values, 0, destination, row, column);
}

void deliver(const RowRun& values, const Destination& destination) {
  for (int64_t row = 0; row < values.rows; row += kTileRows) {
    deliver_at({values.first + row * values.stride, values.stride, std::min(kTileRows, values.rows - row),
                values.width},
               destination, row, 0);
  }
}

// Which of a `ProductTile`'s repeats and columns a kernel is at.
struct Place {
  int64_t row = 0;
  int64_t column = 0;
  ptrdiff_t input_offset = 0;
  ptrdiff_t panel_offset = 0;
  ptrdiff_t prefetch_distance = 0;
};

// The sums may be several panels wide.
template <int kRows, int kVectors>
HWY_INLINE void sum_products(Tile<vec::Tag, kRows, kVectors>& sums, const ProductTile& tile,
                             const Place& place) {
  tile.partial_sums
      ? sums.load(tile.partial_sums + place.row * tile.sums_per_row + place.column, tile.sums_per_row)
      : sums.fill(0);
  const ptrdiff_t weight_stride = tile.weight_stride;
  const ptrdiff_t panel_stride = tile.panel_stride;
  const ptrdiff_t prefetch_step = tile.prefetch_step;
  const float* weights = tile.weights + place.panel_offset;
  // An integer rather than a pointer, since it may lie past the weights' end.
  intptr_t upcoming = reinterpret_cast<intptr_t>(weights) + place.prefetch_distance;
  for (const TileRows& stretch : tile.stretches) {
    if (!stretch[0]) {
      weights += weight_stride * std::ssize(tile.offsets);
      upcoming += prefetch_step * std::ssize(tile.offsets);
      continue;
    }
    const float* rows[kRows];
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      rows[row] = stretch[row] + place.input_offset;
      // Keeps the compiler from repeating that addition for every input.
      asm("" : "+r"(rows[row]));
    }
    const auto add_products = [&](ptrdiff_t offset) HWY_ATTR {
      vec::Floats factors[kVectors];
#pragma GCC unroll 16
      for (int i = 0; i < kVectors; ++i)
        factors[i] = vec::load(weights + i / kPanelVectors * panel_stride + i % kPanelVectors * kLanes);

#pragma GCC unroll 16
      for (int row = 0; row < kRows; ++row) sums.add_to_row(row, rows[row][offset], factors);
      weights += weight_stride;
    };
    const auto prefetch = [&](ptrdiff_t inputs) {
      if constexpr (kRows > 2 || kVectors <= kPanelVectors) {
#pragma GCC unroll 2
        for (int i = 0; i < kVectors; i += kPanelVectors)
          __builtin_prefetch(
              reinterpret_cast<const void*>(upcoming + i / kPanelVectors * panel_stride * sizeof(float)), 0,
              2);
      }
      upcoming += inputs * prefetch_step;
    };
    const ptrdiff_t* offset = tile.offsets.data();
    const ptrdiff_t* const end = offset + tile.offsets.size();

    if (kRows > 4 && kVectors >= kPanelVectors && kQuad * prefetch_step <= kCacheLine) {
      const ptrdiff_t* const quads_end = offset + tile.offsets.size() / kQuad * kQuad;
      for (; offset != quads_end; offset += kQuad) {
        prefetch(kQuad);
#pragma GCC unroll 4
        for (int i = 0; i < kQuad; ++i) add_products(offset[i]);
      }
    }
    for (; offset != end; ++offset) {
      prefetch(1);
      add_products(*offset);
    }
  }
  if (!tile.earlier_totals) return;
  const float* const totals = tile.earlier_totals + place.row * tile.sums_per_row + place.column;
  sums.for_each(tile.sums_per_row, kRows,
                [&](vec::Floats& sum, ptrdiff_t at) HWY_ATTR { sum = sum + vec::load(totals + at); });
}

// The next tile's part of a matrix. The CPU does not foresee it, as it is used a cache line of each row in
// turn.
template <int kRows>
HWY_INLINE void prefetch_below(const float* matrix, ptrdiff_t row_stride, const Place& place) {
  uintptr_t address =
      reinterpret_cast<uintptr_t>(matrix) + ((place.row + kRows) * row_stride + place.column) * sizeof(float);
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row, address += row_stride * sizeof(float))
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

template <int kRows, int64_t kWidth>
HWY_INLINE void prefetch_results(const ProductTile& tile, Place place) {
  constexpr int64_t kLine = kCacheLine / sizeof(float);
#pragma GCC unroll 4
  for (int64_t done = 0; done < kWidth; done += kLine, place.column += kLine) {
    prefetch_below<kRows>(tile.destination.data, tile.destination.row_stride, place);
    if (const auto [residual, row_stride] = tile.destination.operands.back(); row_stride != 0)
      prefetch_below<kRows>(residual, row_stride, place);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void multiply_once(const ProductTile& tile, Place place) {
  constexpr int64_t kWidth = kVectors * kLanes;
  // With so few rows the weights are the bottleneck, and main memory is faster with several streams.
  if constexpr (kRows <= 2 && kVectors == kPanelVectors) {
    constexpr int kPanels = kStreamedPanels / kRows;
    for (; place.column + kPanels * kWidth <= tile.end_column; place.column += kPanels * kWidth) {
      Tile<vec::Tag, kRows, kPanels * kVectors> sums;
      sum_products(sums, tile, place);
      sums.deliver(tile.destination, place.row, place.column);
      place.panel_offset += kPanels * tile.panel_stride;
    }
  }
  if constexpr (kRows > 2 && kVectors == kPanelVectors && vec::kPanelsInTile > 1) {
    constexpr int kPanels = vec::kPanelsInTile;
    for (; place.column + kPanels * kWidth <= tile.end_column; place.column += kPanels * kWidth) {
      prefetch_results<kRows, kPanels * kWidth>(tile, place);
      Tile<vec::Tag, kRows, kPanels * kVectors> sums;
      sum_products(sums, tile, place);
      sums.deliver(tile.destination, place.row, place.column);
      place.panel_offset += kPanels * tile.panel_stride;
    }
  }
  for (; place.column < tile.end_column; place.column += kWidth, place.panel_offset += tile.panel_stride) {
    prefetch_results<kRows, kWidth>(tile, place);
    Tile<vec::Tag, kRows, kVectors> sums;
    sum_products(sums, tile, place);
    const int64_t width = std::min(kWidth, tile.end_column - place.column);
    if constexpr (vec::kHasQuickMasks) {
      sums.deliver_ragged(tile.destination, place.row, place.column, width);
    } else if (width == kWidth) {
      sums.deliver(tile.destination, place.row, place.column);
    } else {
      HWY_ALIGN float ragged[kRows * kWidth];
      sums.store(ragged, kWidth);
      deliver_at({ragged, kWidth, kRows, width}, tile.destination, place.row, place.column);
    }
  }
}

template <int kRows, int kVectors>
void multiply(const ProductTile& tile) {
  Place place{.column = tile.first_column, .prefetch_distance = tile.prefetch_distance};
  for (; place.row < tile.repeats * kRows; place.row += kRows) {
    multiply_once<kRows, kVectors>(tile, place);
    place.input_offset += tile.repeat_stride;
    place.prefetch_distance += tile.prefetch_step * tile.depth();
  }
}

template <int kRows>
constexpr std::array kMultiplyRows{multiply<kRows, 1>, multiply<kRows, 2>};

}  // namespace

const TileKernels* kernels_for_target() {
  static constexpr TileKernels kKernels{kLanes,
                                        vec::kPanelsInTile,
                                        {kMultiplyRows<1>, kMultiplyRows<2>, kMultiplyRows<3>,
                                         kMultiplyRows<4>, kMultiplyRows<5>, kMultiplyRows<6>},
                                        deliver};
  return &kKernels;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(kernels_for_target);

const TileKernels& tile_kernels() { return *HWY_DYNAMIC_DISPATCH(kernels_for_target)(); }

}  // namespace inlay::cpu
#endif

// How the tiles of a piece are walked. Like all of Highway's per-target headers, this one is read once for
// each target.

#if defined(INLAY_CPU_GATHERED_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_CPU_GATHERED_TILES_INL_H_
#undef INLAY_CPU_GATHERED_TILES_INL_H_
#else
#define INLAY_CPU_GATHERED_TILES_INL_H_
#endif

#include <hwy/highway.h>

#include "gathered/tiles.h"
#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE::vec {

inline constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON;

/// The widest tile of this many rows that fits the registers.
constexpr int most_vectors(int rows) { return kHas32Registers || rows <= 2 ? 4 : 2; }

/// Fetches the next piece's weights while this one's are in use, which may have to come from main memory.
class Prefetcher {
 public:
  /// A tile calls `step` this many times.
  HWY_INLINE Prefetcher(const gathered::Tiles& tiles, int64_t steps) : cursors_(tiles.upcoming) {
    const int64_t across = divide_up(tiles.columns, most_vectors(kTileRows) * kLanes);
    const int64_t in_panel =
        std::max<int64_t>(tiles.rows / kTileRows * across / 2, 1) * std::max<int64_t>(steps, 1);
    step_ = static_cast<int32_t>(tiles.upcoming_bytes + in_panel - 1) / static_cast<int32_t>(in_panel);
    distance_ = tiles.upcoming_bytes == 0 || tiles.rows > 2
                    ? 0
                    : cursors_[0] - reinterpret_cast<intptr_t>(tiles.weights.first);
  }

  /// Tall tiles take turns at the two panels, and each fetches its share.
  HWY_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(cursors_[0]), 0, 2);
    cursors_[0] += step_;
  }
  HWY_INLINE void end_tile() { std::swap(cursors_[0], cursors_[1]); }

  /// With one or two rows, a tile fetches as much as it reads.
  HWY_INLINE void follow(const void* weights) const {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<intptr_t>(weights) + distance_), 0, 2);
  }

 private:
  std::array<intptr_t, 2> cursors_;
  ptrdiff_t step_;
  ptrdiff_t distance_;
};

/// Where a tile's weights lie, as elements of type `T`.
template <class T>
class TileWeights {
 public:
  HWY_INLINE TileWeights(const gathered::Tiles::Weights& weights, int64_t column)
      : row_(static_cast<const T*>(weights.first) + column / kEncodedPanelWidth * weights.panel_stride +
             column % kEncodedPanelWidth),
        row_stride_(weights.row_stride),
        panel_stride_(weights.panel_stride) {}

  HWY_INLINE const T* at(int vector) const {
    return row_ + vector * kLanes / kEncodedPanelWidth * panel_stride_ + vector * kLanes % kEncodedPanelWidth;
  }
  template <int kVectors>
  HWY_INLINE void prefetch(const Prefetcher& prefetcher) const {
    constexpr int kVectorsInLine = std::min<int>(64 / (sizeof(T) * kLanes), kEncodedPanelWidth / kLanes);
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; i += kVectorsInLine) prefetcher.follow(at(i));
  }
  HWY_INLINE void next_row() { row_ += row_stride_; }

 private:
  const T* row_;
  ptrdiff_t row_stride_;
  ptrdiff_t panel_stride_;
};

/// A tile's scales, from this row on.
HWY_INLINE TileWeights<float> row_of(const gathered::Tiles::Factors& scales, int64_t row, int64_t column) {
  return {{scales.at(row, 0), scales.row_stride, scales.panel_stride}, column};
}

/// Calls `Kernel::template run<kRows, vectors>(tiles, row, column, prefetcher)` across the columns.
template <class Kernel, int kRows, int kVectors = most_vectors(kRows)>
HWY_INLINE void for_tiles_in_row(const gathered::Tiles& tiles, int64_t row, int64_t column,
                                 Prefetcher& prefetcher) {
  for (; column + kVectors * kLanes <= tiles.columns; column += kVectors * kLanes) {
    Kernel::template run<kRows, kVectors>(tiles, row, column, prefetcher);
    prefetcher.end_tile();
  }
  if constexpr (kVectors * kLanes > kEncodedLanes)
    for_tiles_in_row<Kernel, kRows, kVectors / 2>(tiles, row, column, prefetcher);
}

template <class Kernel>
void for_tiles(const gathered::Tiles& tiles) {
  Prefetcher prefetcher(tiles, divide_up(tiles.depth, Kernel::kDepthOfStep));
  int64_t row = 0;
  for (; row + kTileRows <= tiles.rows; row += kTileRows)
    for_tiles_in_row<Kernel, kTileRows>(tiles, row, 0, prefetcher);
  for (; row + 2 <= tiles.rows; row += 2) for_tiles_in_row<Kernel, 2>(tiles, row, 0, prefetcher);
  if (row < tiles.rows) for_tiles_in_row<Kernel, 1>(tiles, row, 0, prefetcher);
}

/// Calls `visit(row, vector)`, unrolled so that the tile stays in registers.
template <int kRows, int kVectors, class Visit>
HWY_INLINE void for_cells(const Visit& visit) {
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) visit(i / kVectors, i % kVectors);
}

/// Adds a tile's sums to those in memory, or with `adds` false replaces those.
template <class D, int kRows, int kVectors>
HWY_INLINE void store_sums(D tag, const hn::Vec<D> (&sums)[kRows][kVectors], const Plane corner, bool adds) {
  const auto place = [&](int row, int vector) { return corner.row<hn::TFromD<D>>(row) + vector * kLanes; };
  if (adds) {
    for_cells<kRows, kVectors>([&](int row, int i) HWY_ATTR {
      hn::StoreU(hn::LoadU(tag, place(row, i)) + sums[row][i], tag, place(row, i));
    });
  } else {
    for_cells<kRows, kVectors>([&](int row, int i)
                                   HWY_ATTR { hn::StoreU(sums[row][i], tag, place(row, i)); });
  }
}

}  // namespace inlay::cpu::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif

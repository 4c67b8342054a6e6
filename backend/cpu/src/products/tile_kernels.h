#pragma once

// The innermost loops of products, which keep a tile of float32 results in registers.

#include <span>

#include "formulas/shortcut.h"

namespace inlay::cpu {

/// 6 rows of 2 vectors, 2 vectors of weights and 1 of input fill 15 of AVX2's 16 registers.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kPanelVectors = 2;
/// How many panels a tile of one row reads at once.
inline constexpr int64_t kStreamedPanels = 4;

/// Where each row of a tile has a stretch of its inputs. The first is null if all are padding.
using TileRows = std::array<const float*, kTileRows>;

/// Some rows times some panels of weights. Each sum is made in order: stretch by stretch, offset by offset.
struct ProductTile {
  std::span<const TileRows> stretches;
  /// The offsets of the inputs in each stretch, in elements. Not empty if there are stretches.
  std::span<const ptrdiff_t> offsets;
  /// How many tiles like this one lie below each other, and the distance between their inputs.
  int64_t repeats = 1;
  ptrdiff_t repeat_stride = 0;

  const float* weights;
  ptrdiff_t weight_stride;
  ptrdiff_t panel_stride;
  int64_t first_column;
  /// The columns end in the last vector of a panel.
  int64_t end_column;
  /// In bytes: how far from a panel lie weights that will be needed soon, and how many to fetch per input.
  ptrdiff_t prefetch_distance;
  ptrdiff_t prefetch_step;

  /// The sums to go on from, in whole vectors, or null to begin at 0.
  const float* partial_sums;
  /// Totals in the same form, which are added to the finished sums. May be null.
  const float* earlier_totals;
  ptrdiff_t sums_per_row;
  Destination destination;

  int64_t depth() const { return std::ssize(stretches) * std::ssize(offsets); }
};

/// Rows of adjacent elements.
struct RowRun {
  const float* first;
  ptrdiff_t stride;
  int64_t rows;
  int64_t width;
};

struct TileKernels {
  int64_t lanes;
  /// How many panels a tile of more than two rows reads at once.
  int64_t panels_in_tile;
  /// Indexed by [rows - 1][vectors in a panel - 1].
  std::array<std::array<void (*)(const ProductTile&), kPanelVectors>, kTileRows> multiply;
  /// Takes values that are in memory through a destination's shortcut.
  void (*deliver)(const RowRun& values, const Destination& destination);

  int64_t panel_width() const { return lanes * kPanelVectors; }
};

/// The kernels for the best vector target that this machine has.
const TileKernels& tile_kernels();

}  // namespace inlay::cpu

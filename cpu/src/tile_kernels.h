#pragma once

// The innermost loops of products and stencils, which keep a tile of float32 results in registers.

#include <span>

#include "epilogue.h"

namespace inlay::cpu {

/// 6 rows of 2 vectors, 2 vectors of weights and 1 of input fill 15 of AVX2's 16 registers.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kPanelVectors = 2;
/// How many panels a tile of one row reads at once.
inline constexpr int64_t kStreamedPanels = 4;

/// One tap's first channel for each row of a tile.
using TapRows = std::array<const float*, kTileRows>;

/// Some rows times some panels of weights. Each sum is made in order: tap by tap, channel by channel.
struct ProductTile {
  std::span<const TapRows> taps;
  /// At least 1.
  int64_t channels;
  ptrdiff_t channel_stride;

  const float* weights;
  ptrdiff_t weight_stride;
  ptrdiff_t panel_stride;
  int64_t first_column;
  int64_t end_column;
  /// In bytes: how far from a panel lie weights that will be needed soon, and how many to fetch per channel.
  ptrdiff_t prefetch_distance;
  ptrdiff_t prefetch_step;

  /// The sums to go on from, in whole vectors, or null to begin at 0.
  const float* partial_sums;
  ptrdiff_t sums_per_row;
  Destination destination;
};

enum class Reduction : uint8_t { kWeightedSum, kMean, kMax };

/// A row of taps along the last axis of a window.
struct TapLine {
  ptrdiff_t input_offset;
  ptrdiff_t weight_offset;
};

/// Windows at even distances that have the same taps, each channel reduced by itself.
struct StencilTile {
  const float* input;
  /// Of the first window's first tap in a line, as is `weight_offset`.
  ptrdiff_t input_offset;
  std::span<const TapLine> lines;
  int64_t taps_in_line;
  ptrdiff_t tap_stride;
  int64_t positions;
  ptrdiff_t position_stride;
  int64_t channels;
  ptrdiff_t channel_stride;

  /// For `kWeightedSum`. Those of a tap's channels are adjacent.
  const float* weights;
  ptrdiff_t weight_offset;
  ptrdiff_t weight_stride;
  /// For `kMean`.
  float divisor;

  Destination destination;
};

struct TileKernels {
  int64_t lanes;
  /// By the rows and the vectors in a panel, each less 1.
  std::array<std::array<void (*)(const ProductTile&), kPanelVectors>, kTileRows> multiply;
  void (*reduce)(Reduction reduction, const StencilTile& tile);

  int64_t panel_width() const { return lanes * kPanelVectors; }
};

/// Those of the best vector target that this machine has.
const TileKernels& tile_kernels();

}  // namespace inlay::cpu

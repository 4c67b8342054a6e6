#pragma once

// The vector loops of F(2x4, 3x3). Its 24 products are 4 terms down the image at 6 points across it.

#include <cstddef>
#include <cstdint>
#include <span>

#include "indexing/interval.h"

namespace inlay::cpu::winograd {

inline constexpr int64_t kPatchRows = 4;
inline constexpr int64_t kPoints = 6;
inline constexpr int64_t kResultRows = 2;
inline constexpr int64_t kResultColumns = 4;
/// The most channels that are transformed at once.
inline constexpr int64_t kChunk = 32;

/// With rows of inputs d and of weights g. The upper results are (kSum + kDifference) / 2 + kUpper, and the
/// lower ones (kSum - kDifference) / 2 + kLower.
enum class Term : uint8_t {
  kSum,         ///< (d1 + d2) (g0 + g2 + g1)
  kDifference,  ///< (d2 - d1) (g0 + g2 - g1)
  kUpper,       ///< (d0 - d2) g0
  kLower,       ///< (d3 - d1) g2
};

/// The taps of the filter that a term reads.
constexpr Interval taps_of(Term term) { return {term == Term::kLower ? 6 : 0, term == Term::kUpper ? 3 : 9}; }

struct Patch {
  /// The offset of the patch's first input, in elements.
  ptrdiff_t offset;
  /// A bit for each row, and for each column, that is no padding.
  uint32_t rows;
  uint32_t columns;
};

struct Patches {
  std::span<const Patch> all;
  /// Of float32 or float16.
  const std::byte* input;
  bool is_half;
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;
  ptrdiff_t channel_stride;
};

/// One term's products for a chunk of channels and a panel of weights.
struct PanelProduct {
  Term term;
  int64_t patches;
  int64_t channels;
  /// By point, patch and channel, with room for `kChunk` channels.
  const float* inputs;
  /// By tap, channel and column. A panel is 1 or 2 vectors wide.
  const float* weights;
  ptrdiff_t tap_stride;
  int64_t width;
  /// Packed weights that will be needed soon: a run of bytes for each of some taps.
  struct Upcoming {
    const std::byte* first = nullptr;
    ptrdiff_t tap_stride = 0;
    int64_t taps = 0;
    int64_t bytes = 0;
  } upcoming;
  /// By point, patch and column.
  float* sums;
  bool adds;
};

struct Kernels {
  /// Writes a `PanelProduct`'s inputs, for at least a vector of channels.
  void (*transform_inputs)(const Patches& patches, Term term, Interval channels, float* inputs);
  void (*multiply)(const PanelProduct& product);
  /// Replaces `count` elements of each by half their sum and half their difference.
  void (*butterfly)(float* first, float* second, int64_t count);
  /// From a panel's sums for one row of results, writes `kResultColumns` rows of `results` for each patch
  /// of `some`.
  void (*transform_sums)(const float* sums, int64_t patches, int64_t width, Interval some, float* results,
                         ptrdiff_t result_stride);

  /// The kernels for the best vector target that this machine has.
  static const Kernels& get();
};

}  // namespace inlay::cpu::winograd

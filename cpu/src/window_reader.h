#pragma once

#include "prologue.h"
#include "tile_kernels.h"
#include "weights.h"

namespace inlay::cpu {

/// Points tile kernels at a product's windows where they lie in the input, one tile of rows after another.
class WindowReader {
 public:
  /// The most that `Depths` may hold.
  static constexpr int64_t kMaxTaps = 64;
  static constexpr int64_t kMaxDepth = 512;

  /// There must be `kTapAxes` slides at least.
  WindowReader(const float* input, std::span<const Slide> slides, ptrdiff_t channel_stride,
               const Depths& depths, int64_t first_row);

  /// Fills in the tile's taps and channels for the next `count` rows. They last until the next call.
  /// `prologue` may be null.
  void read(int64_t count, ProductTile& tile, const Prologue* prologue);

 private:
  struct Tap {
    ptrdiff_t offset;
    std::array<int64_t, kTapAxes> displacement;
  };

  void enter_line(int64_t line);
  void read_interior_rows(Interval rows);
  void read_border_row(int64_t row);
  void gather(int64_t count, ProductTile& tile);

  const float* input_;
  std::span<const Slide> slides_;
  ptrdiff_t channel_stride_;
  int64_t first_channel_;
  int64_t channels_;
  int64_t tap_count_;
  std::array<Tap, kMaxTaps> taps_;

  /// A line is all positions on the last slide at one position on the others.
  int64_t line_ = 0;
  int64_t position_ = 0;
  ptrdiff_t line_offset_ = 0;
  std::array<int64_t, kTapAxes> starts_{};
  /// The positions whose windows hold no padding: on the last slide alone, and in this line.
  Interval last_interior_;
  Interval interior_;

  std::array<TapRows, kMaxTaps> tap_rows_;
  std::array<float, kTileRows * kMaxDepth> gathered_;
};

}  // namespace inlay::cpu

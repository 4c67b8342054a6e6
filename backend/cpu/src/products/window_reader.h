#pragma once

#include "products/prologue.h"
#include "products/tile_kernels.h"
#include "products/weights.h"

namespace inlay::cpu {

/// Points tile kernels at a product's windows where they lie in the input, one tile of rows after another.
/// Windows without padding are one stretch of inputs; others have one for each tap.
class WindowReader {
 public:
  /// The most that `Depths` may hold.
  static constexpr int64_t kMaxTaps = 64;
  static constexpr int64_t kMaxDepth = 512;

  /// The same windows in the form that a reader needs: `kTapAxes` slides at least, and long lines.
  static Slides simplified(Slides slides);

  /// `prologue` may be null.
  WindowReader(const float* input, std::span<const Slide> slides, ptrdiff_t channel_stride,
               const Depths& depths, int64_t first_row, const Prologue::Bound* prologue);

  /// Fills in the inputs for the next tile of `rows` rows, and for up to `most_repeats` such tiles in all.
  /// They last until the next call.
  void read(int64_t rows, int64_t most_repeats, ProductTile& tile);

 private:
  struct Tap {
    /// From the first tap.
    ptrdiff_t offset;
    std::array<int64_t, kTapAxes> displacement;
  };

  void enter_line(int64_t line);
  ptrdiff_t window_offset() const {
    return line_offset_ + slides_.back().start(position_) * slides_.back().stride;
  }
  void read_even_rows(int64_t rows, int64_t most_repeats, ProductTile& tile);
  void read_any_rows(int64_t rows, ProductTile& tile);
  void read_border_row(int64_t row);
  void mark_padding(int64_t rows);
  void gather_by_tap(int64_t rows, ProductTile& tile);
  void gather(int64_t rows);
  void point_at_gathered(int64_t rows, ProductTile& tile);

  const float* input_;
  std::span<const Slide> slides_;
  ptrdiff_t channel_stride_;
  const Prologue::Bound* prologue_;
  Interval channels_;
  int64_t tap_count_;
  std::array<Tap, kMaxTaps> taps_;
  /// The offset of the first tap's first channel in a window.
  ptrdiff_t first_offset_ = 0;
  /// The offsets of all taps' channels from that one.
  std::span<const ptrdiff_t> offsets_;
  std::array<ptrdiff_t, kMaxDepth> own_offsets_;

  /// A line is all positions on the last slide at one position on the others.
  int64_t line_ = 0;
  int64_t position_ = 0;
  ptrdiff_t line_offset_ = 0;
  std::array<int64_t, kTapAxes> starts_{};
  /// The positions whose windows hold no padding: on the last slide alone, and in this line.
  Interval last_interior_;
  Interval interior_;

  std::array<TileRows, kMaxTaps> stretches_;
  alignas(64) std::array<float, kTileRows * kMaxDepth> gathered_;
};

}  // namespace inlay::cpu

#pragma once

// Sampling an image takes the same pixels and weights in every channel. So the kernels list those taps for
// some points, and the list then goes through the channels.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "inlay/core/layout.h"

namespace inlay::cpu {

/// The last two axes of some images.
template <class T>
struct SampledPlane {
  explicit SampledPlane(const TensorLayout& images)
      : last_row(static_cast<T>(images.extent(images.ndim - 2) - 1)),
        last_column(static_cast<T>(images.extent(images.ndim - 1) - 1)),
        row_step(images.stride[images.ndim - 2]),
        column_step(images.stride[images.ndim - 1]) {}

  T last_row;
  T last_column;
  ptrdiff_t row_step;
  ptrdiff_t column_step;
};

/// Each point gets the sum of its weighted taps, or their maximum, and 0 if it has none. `T` is float or
/// double. Offsets and steps count elements.
template <class T>
class TapList {
 public:
  struct Channels {
    int64_t count = 0;
    ptrdiff_t source_step = 0;
    ptrdiff_t target_step = 0;
  };

  TapList(const T* source, T* target, const Channels& channels, bool takes_max = false)
      : source_(source), target_(target), channels_(channels), takes_max_(takes_max) {}

  /// The taps that follow belong to the point at this offset in the target.
  void begin_point(ptrdiff_t offset) {
    if (point_count_ == kMaxPoints) flush();
    points_[point_count_++] = {offset, tap_count_};
  }

  void add(ptrdiff_t offset, T weight) {
    if (tap_count_ == kMaxTaps) flush_within_point();
    offsets_[tap_count_] = offset;
    weights_[tap_count_++] = weight;
  }

  /// A whole point: the bilinear sample at (`row`, `column`) of the plane at `offset`, times `weight`. It
  /// gives false and lists nothing unless all four pixels exist. The result is that of `add_combinations`,
  /// sooner.
  bool add_inner_point(ptrdiff_t target, const SampledPlane<T>& plane, ptrdiff_t offset, T row, T column,
                       T weight) {
    if (!(row >= 0 && row < plane.last_row && column >= 0 && column < plane.last_column)) return false;
    if (tap_count_ + 4 > kMaxTaps) flush();
    begin_point(target);
    const auto top = static_cast<int64_t>(row);
    const auto left = static_cast<int64_t>(column);
    const T down = row - static_cast<T>(top);
    const T right = column - static_cast<T>(left);
    const ptrdiff_t upper = offset + top * plane.row_step + left * plane.column_step;
    const size_t first = std::exchange(tap_count_, tap_count_ + 4);
    const ptrdiff_t offsets[] = {upper, upper + plane.column_step, upper + plane.row_step,
                                 upper + plane.row_step + plane.column_step};
    const T weights[] = {weight * (1 - down) * (1 - right), weight * (1 - down) * right,
                         weight * down * (1 - right), weight * down * right};
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      offsets_[first + i] = offsets[i];
      weights_[first + i] = weights[i];
    }
    return true;
  }

  /// Writes the points that are listed. It must be called after the last.
  void flush();

 private:
  static constexpr size_t kMaxPoints = 512;
  static constexpr size_t kMaxTaps = 2048;

  struct Point {
    ptrdiff_t offset;
    size_t first_tap;
  };

  void flush_within_point();
  template <bool kMax>
  void write_all_channels() const;
  template <int kWidth, bool kAdjacent, bool kMax>
  void write_channels(int64_t first) const;

  const T* source_;
  T* target_;
  Channels channels_;
  bool takes_max_;
  /// Whether the target holds the result of the first point's earlier taps.
  bool resumes_ = false;
  size_t point_count_ = 0;
  size_t tap_count_ = 0;
  /// One more marks the end of the taps.
  Point points_[kMaxPoints + 1];
  ptrdiff_t offsets_[kMaxTaps];
  T weights_[kMaxTaps];
};

/// The pixels that a sample reads along one axis.
template <class T>
struct AxisTaps {
  void add(ptrdiff_t offset, T weight) {
    offsets[count] = offset;
    weights[count++] = weight;
  }

  int count = 0;
  ptrdiff_t offsets[4];
  T weights[4];
};

/// Adds every combination of one tap from each of the axes.
template <class T>
void add_combinations(TapList<T>& list, const AxisTaps<T>* axes, size_t rank, ptrdiff_t offset, T weight) {
  for (int i = 0; i < axes[0].count; ++i) {
    const ptrdiff_t outer_offset = offset + axes[0].offsets[i];
    const T outer_weight = weight * axes[0].weights[i];
    if (rank == 1) {
      list.add(outer_offset, outer_weight);
    } else if (rank == 2) {
      for (int j = 0; j < axes[1].count; ++j)
        list.add(outer_offset + axes[1].offsets[j], outer_weight * axes[1].weights[j]);
    } else {
      add_combinations(list, axes + 1, rank - 1, outer_offset, outer_weight);
    }
  }
}

/// Of a number that fits the result. `std::floor` is a call on processors that may lack an instruction for
/// it.
template <class T>
int64_t floor_to_integer(T number) {
  const auto truncated = static_cast<int64_t>(number);
  return truncated - (number < static_cast<T>(truncated) ? 1 : 0);
}

/// The two pixels around a position, as far as they are on an axis of this extent.
template <class T>
void add_linear_taps(AxisTaps<T>& taps, T position, int64_t extent, ptrdiff_t stride) {
  if (!(position > -1 && position < static_cast<T>(extent))) return;
  const int64_t low = floor_to_integer(position);
  const T fraction = position - static_cast<T>(low);
  if (low >= 0 && low < extent) taps.add(low * stride, 1 - fraction);
  if (low + 1 < extent) taps.add((low + 1) * stride, fraction);
}

}  // namespace inlay::cpu

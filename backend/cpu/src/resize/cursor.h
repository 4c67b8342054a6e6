#pragma once

#include <array>
#include <span>

#include "indexing/walk.h"
#include "indexing/windows.h"
#include "inlay/opr/resize_sampler.h"

namespace inlay::cpu {

/// A position on some resized axes, which moves through them in row-major order.
class Cursor {
 public:
  static constexpr size_t kInput = 0;
  static constexpr size_t kOutput = 1;

  struct Axis {
    opr::ResizeSampler sampler;
    Loop loop;
    Places places;
    int64_t index = 0;
    opr::ResizeTaps taps;

    ptrdiff_t input_offset(int64_t position) const {
      return (position - places.input.start) * loop.step[kInput];
    }
  };

  void add(const opr::ResizeSampler& sampler, const Loop& loop, const Places& places) {
    axes_[rank_++] = {sampler, loop, places};
  }
  Axis take_last() { return axes_[--rank_]; }
  std::span<const Axis> axes() const { return {axes_.data(), rank_}; }

  int64_t count() const {
    int64_t count = 1;
    for (const Axis& axis : axes()) count *= axis.loop.extent;
    return count;
  }

  void seek(int64_t position) {
    for (size_t i = rank_; i-- > 0; position /= axes_[i].loop.extent)
      move(axes_[i], position % axes_[i].loop.extent);
  }

  void advance() {
    for (size_t i = rank_; i-- > 0;) {
      const bool wraps = axes_[i].index + 1 == axes_[i].loop.extent;
      move(axes_[i], wraps ? 0 : axes_[i].index + 1);
      if (!wraps) return;
    }
  }

 private:
  static void move(Axis& axis, int64_t index) {
    axis.index = index;
    axis.taps = axis.sampler.taps(axis.places.output.start + index);
  }

  std::array<Axis, TensorShape::MAX_NDIM> axes_;
  size_t rank_ = 0;
};

}  // namespace inlay::cpu

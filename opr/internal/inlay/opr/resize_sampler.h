#pragma once

#include <algorithm>
#include <cstdint>

#include "inlay/opr/resize_op.h"

namespace inlay::opr {

/// The input positions that one output position of a resized axis is made of.
struct ResizeTaps {
  /// [first, last], which may reach past the axis.
  int64_t first = 0;
  int64_t last = 0;
  double center = 0;
  /// Multiplies every weight.
  double gain = 1;
  /// Whether the result is the extrapolation value instead.
  bool is_outside = false;
};

/// How one axis is resampled from `input_extent` to `output_extent` positions.
class ResizeSampler {
 public:
  ResizeSampler() = default;
  ResizeSampler(const Resize::Param& param, const ResizeOp::Axis& axis, int64_t input_extent,
                int64_t output_extent);

  bool is_identity() const;
  ResizeTaps taps(int64_t output_position) const;
  double weight(const ResizeTaps& taps, int64_t position) const;
  /// Positions outside the axis repeat its edge.
  int64_t clamp(int64_t position) const { return std::clamp<int64_t>(position, 0, input_extent_ - 1); }

  /// Where an output position lies in the input, before any rounding.
  double source_position(double position) const;
  /// Never `kFloorUnlessShrinking`.
  Resize::Rounding rounding() const;
  double sharpness() const { return sharpness_; }

 private:
  bool aligns_before_rounding() const;
  double nearest(double position) const;

  const Resize::Param* param_ = nullptr;
  const ResizeOp::Axis* axis_ = nullptr;
  int64_t input_extent_ = 0;
  int64_t output_extent_ = 0;
  ResizeOp::Scale scale_;
  /// Distances shrink by this factor before the filter sees them.
  double sharpness_ = 1;
};

}  // namespace inlay::opr

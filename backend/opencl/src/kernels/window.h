#pragma once

// The host's side of window.cl.

#include "inlay/opr/window_axis.h"
#include "launch/launch.h"

namespace inlay::opencl {

inline constexpr size_t kWindowAxes = 3;

/// The slots of a kernel with a window. Its operands follow.
enum WindowSlot : uint8_t { kResult, kInput, kWeights, kStart, kFirstOperand = kStart + kWindowAxes };

/// Tap `t` is index `start + t * dilation` of the input, and padding if that lies outside [0, extent).
struct TapAxis {
  int64_t taps = 1;
  int64_t extent = 1;
  int64_t dilation = 0;
  int64_t input_step = 0;
  int64_t weight_step = 0;
};

/// What one result is made of: each channel of each tap. Unused axes come first.
struct Window {
  int64_t channels = 1;
  int64_t input_step = 0;
  int64_t weight_step = 0;
  std::array<TapAxis, kWindowAxes> axes;

  void pass(Launch& launch) const;
};

/// Whether no index can leave 32 bits.
bool is_moderate(const opr::WindowAxes& axes);

}  // namespace inlay::opencl

// Which input positions a piece of a resized axis needs. It must cover what the CPU's sampler.cpp reads.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/resize_op.h"

namespace inlay::opr {
namespace {

/// [low, high].
struct Range {
  double low = 0;
  double high = 0;
};

/// The input positions for so many output positions, as a window's `step` and `divisor`.
std::optional<InputWindow> find_ratio(const ResizeOp::Axis& axis, const Dim& input, const Dim& output) {
  InputWindow window;
  if (axis.scale) {
    if (axis.scale->output != std::floor(axis.scale->output)) return std::nullopt;
    window.step = static_cast<int64_t>(axis.scale->input);
    window.divisor = static_cast<int64_t>(axis.scale->output);
  } else {
    window.step = upper_bound({&input, 1}).value_or(0);
    window.divisor = upper_bound({&output, 1}).value_or(0);
  }
  if (window.step == 0 || window.divisor == 0) return std::nullopt;
  const int64_t common = std::gcd(window.step, window.divisor);
  window.step /= common;
  window.divisor /= common;
  constexpr int64_t kLargestTerm = 1 << 16;
  if (std::max(window.step, window.divisor) > kLargestTerm) return std::nullopt;
  return axis.scale || input * window.divisor == output * window.step ? std::optional(window) : std::nullopt;
}

/// How far the position that is sampled lies from the output's position times `ratio`. `slack` bounds the
/// input's extent less the output's times `ratio`.
Range sample_offset(Resize::Coordinates coordinates, double ratio, double slack) {
  using enum Resize::Coordinates;
  const double centered = (ratio - 1) / 2;
  switch (coordinates) {
    case kHalfPixel: return {centered, centered};
    case kHalfPixelSymmetric: return {centered - slack, centered + slack};
    case kPytorchHalfPixel: return {std::min(centered, 0.0), std::max(centered, 0.0)};
    case kAlignCorners: return {std::min(ratio - 1 - slack, 0.0), std::max(ratio - 1 + slack, 0.0)};
    case kTfHalfPixelForNearest: return {ratio / 2, ratio / 2};
    default: return {};
  }
}

/// What is added to that position before it is rounded down, for the first and the last tap.
Range tap_offset(const Resize::Param& param, double ratio) {
  if (param.mode != Resize::Mode::NEAREST) {
    const double reach =
        (param.mode == Resize::Mode::LINEAR ? 1 : 2) * (param.antialias ? std::max(ratio, 1.0) : 1);
    return {1 - reach, reach};
  }
  using enum Resize::Rounding;
  if (param.rounding == kFloor) return {0, 0};
  return param.rounding == kHalfDown || param.rounding == kHalfUp ? Range{0.5, 0.5} : Range{0, 1};
}

std::optional<InputWindow> find_window(const Resize::Param& param, const ResizeOp::Axis& axis,
                                       const Dim& input, const Dim& output) {
  if (input == output && (!axis.scale || axis.scale->input == axis.scale->output)) return InputWindow();
  std::optional<InputWindow> window = find_ratio(axis, input, output);
  if (!window) return std::nullopt;
  const auto divisor = static_cast<double>(window->divisor);
  const double ratio = static_cast<double>(window->step) / divisor;
  const bool fits_exactly = input * window->divisor == output * window->step;
  const Range sample = sample_offset(param.coordinates, ratio, fits_exactly ? 0 : ratio);
  const Range taps = tap_offset(param, ratio);
  // A position that is whole in theory may come out a hair to either side, unless it is a plain quotient.
  const bool is_quotient = param.coordinates == Resize::Coordinates::kAsymmetric && taps.high == 0;
  const double hair = is_quotient ? 0 : 1e-3;
  // Taps outside the axis repeat its edge, so the window always has the position under it.
  window->first = std::min<int64_t>(std::llround(std::floor((sample.low + taps.low) * divisor - hair)), 0);
  window->last = std::max<int64_t>(std::llround(std::floor((sample.high + taps.high) * divisor + hair)), 0);
  return window;
}

}  // namespace

std::vector<Split> ResizeOp::splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const {
  const std::vector<Axis> axes = sampling(inputs);
  std::vector<Split> splits;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].roi_start != 0 || axes[axis].roi_end != 1) continue;
    std::optional<InputWindow> window =
        find_window(param_, axes[axis], inputs[0].shape[axis], outputs[0].shape[axis]);
    if (!window ||
        (param_.coordinates == Resize::Coordinates::kTfCropAndResize && window->step != window->divisor))
      continue;
    window->axis = axis;
    splits.push_back({axis, {window}});
  }
  return splits;
}

}  // namespace inlay::opr

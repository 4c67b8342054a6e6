#include "inlay/opr/resize_sampler.h"

#include <cmath>

namespace inlay::opr {

ResizeSampler::ResizeSampler(const Resize::Param& param, const ResizeOp::Axis& axis, int64_t input_extent,
                             int64_t output_extent)
    : param_(&param),
      axis_(&axis),
      input_extent_(input_extent),
      output_extent_(output_extent),
      scale_(axis.scale.value_or(
          ResizeOp::Scale{static_cast<double>(output_extent), static_cast<double>(input_extent)})),
      sharpness_(param.antialias ? std::min(scale_.output / scale_.input, 1.0) : 1) {}

bool ResizeSampler::is_identity() const {
  return scale_.output == scale_.input && axis_->roi_start == 0 && axis_->roi_end == 1;
}

// ONNX's text aligns the corners of the output as it is. Its conformance cases up to 1.22, which shrink by
// 0.6 and 0.8, align those of the extent before it is rounded down. Only scales of that kind follow them,
// so that those which networks use, 1/n and enlargements, give what other runtimes give.
bool ResizeSampler::aligns_before_rounding() const {
  return param_->aspect == Resize::Aspect::kStretch && scale_.output != 1 && scale_.output < scale_.input;
}

// Multiplying before dividing keeps a position that is whole in theory whole in fact.
double ResizeSampler::source_position(double position) const {
  using enum Resize::Coordinates;
  const auto unscaled = [&](double distance) { return distance * scale_.input / scale_.output; };
  const auto input = static_cast<double>(input_extent_);
  const auto output = static_cast<double>(output_extent_);
  const double unrounded_output = input * scale_.output / scale_.input;
  const bool is_single = output_extent_ == 1;
  switch (param_->coordinates) {
    case kHalfPixel: return unscaled(position + 0.5) - 0.5;
    case kHalfPixelSymmetric:
      return input / 2 * (1 - output / unrounded_output) + unscaled(position + 0.5) - 0.5;
    case kPytorchHalfPixel: return is_single ? 0 : unscaled(position + 0.5) - 0.5;
    case kAlignCorners:
      return is_single
                 ? 0
                 : position * (input - 1) / ((aligns_before_rounding() ? unrounded_output : output) - 1);
    case kAsymmetric: return unscaled(position);
    case kTfHalfPixelForNearest: return unscaled(position + 0.5);
    case kTfCropAndResize: break;
  }
  // The region is as precise as a float32: 0.8 of 5 is 4, and not just beyond it.
  const double start = static_cast<float>(axis_->roi_start * (input - 1));
  const double length = static_cast<float>(axis_->roi_end * (input - 1)) - start;
  return start + (is_single ? length / 2 : position * length / (output - 1));
}

Resize::Rounding ResizeSampler::rounding() const {
  using enum Resize::Rounding;
  if (param_->rounding != kFloorUnlessShrinking) return param_->rounding;
  return scale_.output < scale_.input ? kCeil : kFloor;
}

double ResizeSampler::nearest(double position) const {
  using enum Resize::Rounding;
  switch (rounding()) {
    case kHalfDown: return std::ceil(position - 0.5);
    case kHalfUp: return std::floor(position + 0.5);
    case kCeil: return std::ceil(position);
    default: return std::floor(position);
  }
}

ResizeTaps ResizeSampler::taps(int64_t output_position) const {
  ResizeTaps taps{.center = source_position(static_cast<double>(output_position))};
  if (param_->coordinates == Resize::Coordinates::kTfCropAndResize) {
    taps.is_outside = !(taps.center >= 0 && taps.center <= static_cast<double>(input_extent_ - 1));
    if (taps.is_outside) return taps;
  }
  if (param_->mode == Resize::Mode::NEAREST) {
    taps.first = taps.last = clamp(static_cast<int64_t>(nearest(taps.center)));
    return taps;
  }
  const double reach = (param_->mode == Resize::Mode::LINEAR ? 1 : 2) / sharpness_;
  taps.first = static_cast<int64_t>(std::floor(taps.center - reach)) + 1;
  taps.last = static_cast<int64_t>(std::ceil(taps.center + reach)) - 1;
  if (param_->exclude_outside) {
    taps.first = std::max<int64_t>(taps.first, 0);
    taps.last = std::min(taps.last, input_extent_ - 1);
  }
  if (param_->exclude_outside || sharpness_ < 1) {
    double total = 0;
    for (int64_t position = taps.first; position <= taps.last; ++position) total += weight(taps, position);
    if (total != 0) taps.gain = 1 / total;
  }
  return taps;
}

double ResizeSampler::weight(const ResizeTaps& taps, int64_t position) const {
  if (param_->mode == Resize::Mode::NEAREST) return 1;
  const double x = std::abs(static_cast<double>(position) - taps.center) * sharpness_;
  if (param_->mode == Resize::Mode::LINEAR) return (1 - x) * taps.gain;
  // Keys's cubic convolution kernel.
  const double a = param_->cubic_coefficient;
  return (x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4)) * taps.gain;
}

}  // namespace inlay::opr

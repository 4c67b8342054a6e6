#pragma once

#include <cstdint>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Resamples any axes, as ONNX's Resize does.
struct Resize {
  enum class Mode : uint8_t { NEAREST, LINEAR, CUBIC };
  /// How a position in the output maps to one in the input.
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kTfHalfPixelForNearest,
    kTfCropAndResize,
  };
  /// Which element is nearest to a position between two.
  enum class Rounding : uint8_t {
    kHalfDown,
    kHalfUp,
    kFloor,
    kCeil,
    /// Down on axes that grow and up on those that shrink, as in ONNX's opset 10.
    kFloorUnlessShrinking,
  };
  /// What `sizes` mean: exact extents, or bounds on a result that is scaled alike on all its axes.
  enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

  struct Param {
    Mode mode = Mode::NEAREST;
    Coordinates coordinates = Coordinates::kHalfPixel;
    Rounding rounding = Rounding::kHalfDown;
    Aspect aspect = Aspect::kStretch;
    /// The axes that the operands speak of. None stands for all.
    std::vector<int> axes;
    /// Whether shrinking widens the filter.
    bool antialias = false;
    /// Whether samples outside the input get no weight, rather than the edge's value.
    bool exclude_outside = false;
    float cubic_coefficient = -0.75F;
    /// The result where `kTfCropAndResize` points outside the input.
    float extrapolation_value = 0;
  };

  /// Exactly one of `scales` and `sizes` is given; a vector without entries counts as an empty handle.
  struct Target {
    /// Floats. An extent becomes `floor(extent * scale)`.
    SymbolVar scales;
    SymbolVar sizes;
    /// For `kTfCropAndResize`: the start on each axis, then the end on each, as fractions of the input.
    SymbolVar roi;
  };

  static SymbolVar make(SymbolVar input, const Target& target, const Param& param,
                        const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

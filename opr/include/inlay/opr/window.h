#pragma once

#include <cstdint>
#include <vector>

namespace inlay::opr {

/// How a convolution's or a pool's window slides over the spatial axes: those after batch and channels.
/// Each list has one entry for each spatial axis, or is empty for the default.
struct Window {
  enum class Padding : uint8_t {
    /// As `pads_begin` and `pads_end` say. Without them this is ONNX's VALID.
    kExplicit,
    /// Just enough for an output extent of `ceil(input / stride)`. An odd element goes to the end.
    kSameUpper,
    /// The same, but an odd element goes to the beginning.
    kSameLower,
  };

  std::vector<int64_t> strides;     ///< 1 by default.
  std::vector<int64_t> dilations;   ///< 1 by default.
  std::vector<int64_t> pads_begin;  ///< 0 by default.
  std::vector<int64_t> pads_end;    ///< 0 by default.
  Padding padding = Padding::kExplicit;
};

}  // namespace inlay::opr

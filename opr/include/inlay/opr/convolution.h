#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "inlay/opr/symbol_var.h"
#include "inlay/opr/window.h"

namespace inlay::opr {

struct ConvParam {
  Window window;
  int64_t groups = 1;
};

/// Cross-correlation over one, two or three spatial axes. `x` is (batch, channels, spatial...), `filter` is
/// (output channels, channels / groups, taps...), and `bias`, unless null, is (output channels).
SymbolVar conv(SymbolVar x, SymbolVar filter, SymbolVar bias = {}, const ConvParam& param = {},
               const OperatorNodeConfig& config = {});

struct ConvTransposeParam {
  /// Pads are cut off the output. With a "same" padding an output extent is `input * stride`.
  Window window;
  int64_t groups = 1;
  /// Added to the end of each spatial axis of the output.
  std::vector<int64_t> output_padding;
  /// The output's spatial extents. If given, the pads follow from them, with an odd element at the
  /// beginning unless the padding is `kSameUpper`.
  std::vector<int64_t> output_shape;
};

/// The transpose of `conv`. `filter` is (channels, output channels / groups, taps...).
SymbolVar conv_transpose(SymbolVar x, SymbolVar filter, SymbolVar bias = {},
                         const ConvTransposeParam& param = {}, const OperatorNodeConfig& config = {});

struct ConvolutionParam {
  enum class Mode : uint8_t {
    CROSS_CORRELATION,
    CONVOLUTION,  ///< The filter is flipped.
  };
  enum class Sparse : uint8_t {
    DENSE,  ///< The filter is (output channels, input channels, height, width).
    GROUP,  ///< The filter is (groups, output channels of one, input channels of one, height, width).
  };

  Mode mode = Mode::CROSS_CORRELATION;
  uint32_t pad_h = 0;
  uint32_t pad_w = 0;
  uint32_t stride_h = 1;
  uint32_t stride_w = 1;
  uint32_t dilate_h = 1;
  uint32_t dilate_w = 1;
  Sparse sparse = Sparse::DENSE;
};

struct ExecutionPolicy {
  /// The most scratch that the kernel may take, in bytes. No convolution takes any, so every limit is met.
  uint64_t workspace_limit = std::numeric_limits<uint64_t>::max();
};

/// `conv` of an NCHW input in MegEngine's terms.
struct Convolution {
  using Param = ConvolutionParam;
  using ExecutionPolicy = opr::ExecutionPolicy;

  static SymbolVar make(SymbolVar x, SymbolVar filter, const Param& param = {},
                        const ExecutionPolicy& policy = {}, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

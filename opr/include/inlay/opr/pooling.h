#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "inlay/opr/symbol_var.h"
#include "inlay/opr/window.h"

namespace inlay::opr {

/// Pools take (batch, channels, spatial...), with any number of spatial axes.
struct PoolParam {
  /// The window's taps on each spatial axis.
  std::vector<int64_t> kernel;
  Window window;
  /// Whether a last window may overhang the padding. None starts in the padding at the end.
  bool ceil_mode = false;
};

/// Of floats or integers. NaN if any element is; a window of padding alone gives the lowest finite value.
SymbolVar max_pool(SymbolVar x, const PoolParam& param, const OperatorNodeConfig& config = {});

/// `max_pool`, and as int64 the place in the flattened `x` of each window's first maximum, or -1.
/// With `column_major` the spatial axes are flattened in reverse order, as by ONNX's `storage_order` 1.
std::pair<SymbolVar, SymbolVar> max_pool_with_indices(SymbolVar x, const PoolParam& param,
                                                      bool column_major = false,
                                                      const OperatorNodeConfig& config = {});

/// Of floats. Overhang from `ceil_mode` is never counted.
SymbolVar average_pool(SymbolVar x, const PoolParam& param, bool count_include_pad = false,
                       const OperatorNodeConfig& config = {});

struct PoolingParam {
  enum class Mode : uint8_t { MAX, AVERAGE, AVERAGE_COUNT_EXCLUDE_PADDING };

  Mode mode = Mode::MAX;
  uint32_t pad_h = 0;
  uint32_t pad_w = 0;
  uint32_t stride_h = 2;
  uint32_t stride_w = 2;
  uint32_t window_h = 2;
  uint32_t window_w = 2;
};

/// A pool of an NCHW input in MegEngine's terms.
struct Pooling {
  using Param = PoolingParam;

  static SymbolVar make(SymbolVar x, const Param& param = {}, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

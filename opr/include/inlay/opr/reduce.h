#pragma once

// Operators that combine the elements along axes. Negative axes count from the end.

#include <concepts>
#include <cstdint>
#include <optional>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Over no elements, sums give 0, PRODUCT 1, MAX and MIN the least and the greatest value of the dtype,
/// and the MEAN of floats NaN. MAX and MIN also take bools, and are NaN if an element is.
struct Reduce {
  enum class Mode : uint8_t { SUM, MEAN, MAX, MIN, PRODUCT, SUM_SQR, L1, L2, LOG_SUM, LOG_SUM_EXP };
  struct Param {
    using Mode = Reduce::Mode;

    Mode mode = Mode::SUM;
    /// Whether reduced axes stay, with extent 1.
    bool keep_dims = true;
  };
  /// `axes` is an integer vector. An empty handle stands for all axes, a vector without entries for none.
  static SymbolVar make(SymbolVar input, SymbolVar axes, const Param& param,
                        const OperatorNodeConfig& config = {});
  /// Over one axis, which stays.
  static SymbolVar make(SymbolVar input, Mode mode, int axis, const OperatorNodeConfig& config = {});

  /// MegEngine's `{mode, axis}` or `{mode}`. It is no `Param`, whose second member is `keep_dims`.
  struct AxisParam {
    AxisParam(Mode reduction) : mode(reduction) {}
    template <std::integral Axis>
      requires(!std::same_as<Axis, bool>)
    AxisParam(Mode reduction, Axis reduced) : mode(reduction), axis(static_cast<int>(reduced)) {}

    Mode mode;
    std::optional<int> axis;
  };
  /// Either over the param's axis, which stays, or to `target_shape`. That is an integer vector which
  /// broadcasts to the input's shape; its length and the input's rank may add up to `TensorShape::MAX_NDIM`.
  static SymbolVar make(SymbolVar input, const AxisParam& param, SymbolVar target_shape = {},
                        const OperatorNodeConfig& config = {});
};

/// The mean and the maximum over all axes after the first two, which stay with extent 1.
SymbolVar global_average_pool(SymbolVar input, const OperatorNodeConfig& config = {});
SymbolVar global_max_pool(SymbolVar input, const OperatorNodeConfig& config = {});

struct Cumsum {
  struct Param {
    /// Whether a sum leaves out the element at its own position.
    bool exclusive = false;
    bool reverse = false;
  };
  /// `axis` is an integer var of one element.
  static SymbolVar make(SymbolVar input, SymbolVar axis, const Param& param,
                        const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

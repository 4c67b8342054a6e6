#pragma once

#include <cstdint>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Adds elements at both ends of axes. Negative amounts cut elements off, before anything is added.
struct Padding {
  enum class Mode : uint8_t {
    CONSTANT,
    REFLECT,  ///< Mirrors at the first and last element, which are not repeated.
    EDGE,
    WRAP,
  };

  /// `pads` holds the amounts before each of `axes`, then those after each. `value` has one element.
  /// Empty handles stand for the value 0 and for all axes.
  static SymbolVar make(SymbolVar input, SymbolVar pads, Mode mode, SymbolVar value = {}, SymbolVar axes = {},
                        const OperatorNodeConfig& config = {});

  struct Param {
    /// From axis 0 on; missing entries are 0.
    std::vector<int64_t> front;
    std::vector<int64_t> back;
    Mode mode = Mode::CONSTANT;
    Scalar value = 0;
  };
  static SymbolVar make(SymbolVar input, const Param& param, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

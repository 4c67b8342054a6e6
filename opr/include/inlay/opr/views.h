#pragma once

// Operators that ask to be views of their input. Negative axes count from the end.

#include <concepts>
#include <initializer_list>
#include <optional>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

struct Reshape {
  struct Param {
    /// This extent is inferred, whatever the shape says; so is one that is -1.
    std::optional<int> axis;
    /// Whether 0 stands for the input's extent on the same axis, as in ONNX.
    bool zero_keeps_extent = false;
  };
  static SymbolVar make(SymbolVar input, SymbolVar shape, const Param& param,
                        const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar input, SymbolVar shape) { return make(input, shape, Param()); }
  static SymbolVar make(SymbolVar input, const TensorShape& shape, const Param& param = {std::nullopt, false},
                        const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar input, std::initializer_list<Dim> shape,
                        const Param& param = {std::nullopt, false}, const OperatorNodeConfig& config = {});

  /// With `Param::axis` as a plain number. Templates, so that `{}` is a `Param` and not axis 0.
  template <class Shape>
  static SymbolVar make(SymbolVar input, const Shape& shape, std::integral auto axis,
                        const OperatorNodeConfig& config = {}) {
    return make(input, shape, Param{static_cast<int>(axis)}, config);
  }
  static SymbolVar make(SymbolVar input, std::initializer_list<Dim> shape, std::integral auto axis,
                        const OperatorNodeConfig& config = {}) {
    return make(input, shape, Param{static_cast<int>(axis)}, config);
  }
};

/// Repeats the input to the shape that broadcasting it with `shape` gives.
struct Broadcast {
  static SymbolVar make(SymbolVar input, SymbolVar shape, const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar input, const TensorShape& shape, const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar input, std::initializer_list<Dim> shape,
                        const OperatorNodeConfig& config = {});
};

/// Output axis `i` is input axis `pattern[i]`, or a new axis of extent 1 where that is -1. Axes left out
/// must have extent 1.
struct Dimshuffle {
  static SymbolVar make(SymbolVar input, const std::vector<int>& pattern, size_t ndim = 0,
                        const OperatorNodeConfig& config = {});
};

/// What to take of one axis. Indices are integer vars of one element; negative ones count from the end.
struct AxisIndexer {
  /// One position. The axis is dropped; dropping the last one left gives the shape {1}.
  static AxisIndexer make_index(int axis, SymbolVar index);
  /// [begin, end) in steps, clamped to the axis as in Python.
  static AxisIndexer make_interval(int axis, std::optional<SymbolVar> begin, std::optional<SymbolVar> end,
                                   std::optional<SymbolVar> step);

  int axis = 0;
  SymbolVar index;
  SymbolVar begin;
  SymbolVar end;
  SymbolVar step;
};

struct Subtensor {
  using AxisIndexer = opr::AxisIndexer;
  using IndexDesc = std::vector<AxisIndexer>;
  static SymbolVar make(SymbolVar input, const IndexDesc& indexers, const OperatorNodeConfig& config = {});
};

/// `input` with the indexed region replaced by `value`, which is broadcast to it. It asks to run in place.
struct SetSubtensor {
  using AxisIndexer = opr::AxisIndexer;
  using IndexDesc = std::vector<AxisIndexer>;
  static SymbolVar make(SymbolVar input, SymbolVar value, const IndexDesc& indexers,
                        const OperatorNodeConfig& config = {});
};

/// ONNX's Slice: the operands are integer vectors of one length. `axes` and `steps` may be empty handles.
SymbolVar slice(SymbolVar input, SymbolVar starts, SymbolVar ends, SymbolVar axes = {}, SymbolVar steps = {},
                const OperatorNodeConfig& config = {});

/// One position of one axis, which is dropped, down to rank 0.
SymbolVar select(SymbolVar input, int axis, SymbolVar index, const OperatorNodeConfig& config = {});

/// The elements whose indices on two axes are equal, along the first of them; the second is dropped.
SymbolVar diagonal(SymbolVar input, int first_axis, int second_axis, const OperatorNodeConfig& config = {});

/// Drops the given axes of extent 1, or adds such axes at the given places of the result.
SymbolVar squeeze(SymbolVar input, SymbolVar axes, const OperatorNodeConfig& config = {});
SymbolVar unsqueeze(SymbolVar input, SymbolVar axes, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr

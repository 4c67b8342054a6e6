#pragma once

// Operators that pass a value on, for looking into a run and for testing.

#include <functional>
#include <utility>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// A copy whose extents and value only the run knows, so that it and its readers are dynamic.
/// An integer vector of up to `TensorShape::MAX_NDIM` entries can still serve as a shape or an index: the
/// planner keeps its length, because ranks are fixed before the run.
struct MarkDynamicVar {
  static SymbolVar make(SymbolVar input, const OperatorNodeConfig& config = {});
};

/// Calls a function once in each run that needs the result, which is the first input's value. It is never
/// merged with another, folded or recomputed. It runs in place where it can, and otherwise copies.
///
/// The function is called where kernels run, so its tensors are computed. They are in host memory, may be
/// strided or empty, and are valid only during the call.
struct CallbackInjector {
  using Callback = std::function<void(DeviceTensorND&)>;
  using MultiCallback = std::function<void(std::vector<DeviceTensorND>&)>;

  struct Param {
    explicit Param(MultiCallback function) : callback(std::move(function)) {}
    Param(bool may_repeat, MultiCallback function) : Param(may_repeat, false, std::move(function)) {}
    Param(bool may_repeat, bool may_drop, MultiCallback function)
        : allow_auto_dup(may_repeat), ignore_side_effect(may_drop), callback(std::move(function)) {}
    /// A `Callback` gets the first input.
    explicit Param(Callback function) : Param(false, false, std::move(function)) {}
    Param(bool may_repeat, Callback function) : Param(may_repeat, false, std::move(function)) {}
    Param(bool may_repeat, bool may_drop, Callback function);

    /// MegEngine's permissions to repeat the call, to drop it and to make it while planning. inlay uses none.
    bool allow_auto_dup = false;
    bool ignore_side_effect = false;
    bool invoke_for_static_infer = true;
    MultiCallback callback;
  };

  static SymbolVar make(SymbolVar input, const Callback& callback, const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar input, const MultiCallback& callback,
                        const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar input, const Param& param, const OperatorNodeConfig& config = {});
  static SymbolVar make(const SymbolVarArray& inputs, const MultiCallback& callback,
                        const OperatorNodeConfig& config = {});
  static SymbolVar make(const SymbolVarArray& inputs, const Param& param,
                        const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

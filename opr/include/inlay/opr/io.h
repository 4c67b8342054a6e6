#pragma once

// How values enter a graph and move between comp nodes.

#include <memory>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Reads a host tensor's contents, shape and address afresh in every run. The var takes the config's
/// comp node, or else the tensor's, if it has one.
struct Host2DeviceCopy {
  /// On a CPU node the var is the caller's buffer itself, and is never written.
  static SymbolVar make(Graph& graph, std::shared_ptr<HostTensorND> host,
                        const OperatorNodeConfig& config = {});
  /// With a declared shape, which may hold symbols and which every run's tensor must fit.
  static SymbolVar make_symbolic(Graph& graph, std::shared_ptr<HostTensorND> host, Dims shape,
                                 const OperatorNodeConfig& config = {});
  /// Always copies, into memory that may be overwritten and reused.
  static SymbolVar make_no_fwd(Graph& graph, std::shared_ptr<HostTensorND> host,
                               const OperatorNodeConfig& config = {});
};

/// An input without a tensor of its own: each executable is given one with `bind_input`.
struct Input {
  /// What becomes of a symbol that the options neither fix nor bound.
  enum class Unbounded {
    kDynamic,  ///< Vars whose size depends on it are allocated during the run.
    kReplan,   ///< Each value gets a plan of its own.
  };
  static SymbolVar make(Graph& graph, DType dtype, Dims shape, const OperatorNodeConfig& config = {},
                        Unbounded unbounded = Unbounded::kDynamic);
};

/// A device tensor of the caller's, who may change it between runs. Only `AddUpdate` writes it.
struct SharedDeviceTensor {
  static SymbolVar make(Graph& graph, std::shared_ptr<DeviceTensorND> tensor,
                        const OperatorNodeConfig& config = {});
  /// Over a device copy of `value`.
  static SymbolVar make(Graph& graph, const HostTensorND& value, const OperatorNodeConfig& config = {});
};

/// A constant. Unless the config places it, it is wherever its readers are.
struct ImmutableTensor {
  /// Copies `value`.
  static SymbolVar make(Graph& graph, const HostTensorND& value, const OperatorNodeConfig& config = {});
  static SymbolVar make(Graph& graph, ConstantPtr value, const OperatorNodeConfig& config = {});
};

/// An int64 vector, for an operand such as a shape or axes. Symbols must be those of the inputs' shapes.
SymbolVar integers(Graph& graph, const Dims& values);

/// Copies a value, to the config's comp node if it names one.
struct Copy {
  static SymbolVar make(SymbolVar input, const OperatorNodeConfig& config = {});
  /// Also pins the input to `source`.
  static SymbolVar make(SymbolVar input, CompNode source, CompNode target);
};

/// Stalls its queue, then copies its input.
struct Sleep {
  static SymbolVar make(SymbolVar input, double seconds, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

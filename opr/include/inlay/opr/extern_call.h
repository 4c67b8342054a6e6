#pragma once

#include <functional>
#include <span>
#include <string>

#include "inlay/opr/symbol_var.h"

namespace inlay {

/// Reads `inputs` and fills `outputs`, which the graph has allocated. All are contiguous, on the host.
using ExternFunction = std::function<void(std::span<const DeviceTensorND* const> inputs,
                                          std::span<DeviceTensorND* const> outputs)>;

struct ExternTraits {
  /// Whether the function may keep copies of the tensors that it is given. They then stay out of the
  /// arena, and nothing reuses them for as long as it holds them.
  bool may_retain_arguments = false;
  /// Whether it is also correct when its first output has the address of its first input.
  bool may_run_in_place = false;
};

/// Makes a function known to `ExternCall` by name, in the whole process. It replaces one of that name for
/// calls that are built later.
void register_extern_function(const std::string& name, ExternFunction function,
                              const ExternTraits& traits = {});

namespace opr {

/// Calls a function of the user's in every run. The output shapes may hold the inputs' symbols.
struct ExternCall {
  /// A registered function.
  static SymbolVarArray make(const std::string& name, const SymbolVarArray& inputs, VarTypes outputs,
                             const OperatorNodeConfig& config = {});
  /// A function of which nothing is declared, and which may therefore retain its arguments.
  static SymbolVarArray make(ExternFunction function, const SymbolVarArray& inputs, VarTypes outputs,
                             const OperatorNodeConfig& config = {});
};

}  // namespace opr
}  // namespace inlay

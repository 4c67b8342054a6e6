#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "inlay/core/graph.h"
#include "inlay/core/kernel.h"
#include "inlay/exec/session.h"
#include "inlay/opr/symbol_var.h"
#include "inlay/plan/options.h"
#include "inlay/runtime/executable.h"

namespace inlay {

/// Memory of the caller's that a plan may write. It is in host memory, and never part of an arena.
struct CallerBuffers {
  /// Outputs that are computed straight into the buffers given to `bind_output`.
  SymbolVarArray outputs;
  /// Inputs whose contents the caller gives up in each run, so that they may be overwritten.
  SymbolVarArray given_up_inputs;
};

/// A graph that can be compiled. Compiling leaves it as it is, and every executable stays usable.
class ComputingGraph final : public Graph, public std::enable_shared_from_this<ComputingGraph> {
 public:
  using Options = GraphOptions;
  /// Called once in each run, on the thread that started it, when the var's producer has been queued.
  /// The tensor may be strided, and is valid only for work done or queued on its comp node during the call.
  using Callback = std::function<void(DeviceTensorND&)>;
  /// An empty callback just has the var computed.
  using OutputSpecItem = std::pair<SymbolVar, Callback>;
  using OutputSpec = std::vector<OutputSpecItem>;

  static std::shared_ptr<ComputingGraph> make();

  Options& options() { return options_; }
  const Options& options() const { return options_; }

  /// Keeps the operators that the outputs of either kind need, and plans them if the inputs' shapes are
  /// known by now. The executable keeps the graph alive.
  std::unique_ptr<AsyncExecutable> compile(const OutputSpec& outputs, const CallerBuffers& buffers = {});
  /// The same for a model whose inputs and outputs go by name, and whose plan can be saved.
  Session compile_session(const std::vector<NamedVar>& inputs, const std::vector<NamedVar>& outputs);

 private:
  ComputingGraph() = default;

  Options options_;
  WeightCache weights_;
};

}  // namespace inlay

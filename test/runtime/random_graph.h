#pragma once

#include <random>
#include <vector>

#include "inlay/runtime/computing_graph.h"

namespace inlay::test {

/// A seeded graph of views, slices, transposes, concats and in-place operators, with several readers of a var
/// and several outputs. The values that it computes depend on the seed alone, not on the settings.
class RandomGraph {
 public:
  struct Settings {
    GraphOptions options;
    /// Operators are spread over these.
    std::vector<CompNode> comp_nodes = {CompNode::default_cpu()};
    /// Whether queues are stalled at random.
    bool sleeps = false;
    /// Whether some outputs are bound and some inputs given up.
    bool uses_callers_buffers = false;
  };
  /// The inputs' shapes hold the symbols "n" and "m", for values up to this.
  static constexpr int64_t kMaxDim = 4;
  /// The shape and the bits of each output.
  using Results = std::vector<std::vector<uint32_t>>;

  RandomGraph(uint32_t seed, const Settings& settings);

  /// Queues one run, on data that depends on `variant`, without waiting for it.
  void start(size_t n, size_t m, uint32_t variant);
  Results finish();
  AsyncExecutable& executable() { return *func_; }

 private:
  size_t pick(size_t count) { return random_() % count; }
  int pick_axis(SymbolVar var) { return static_cast<int>(pick(var.rank())); }
  SymbolVar pick_var();
  SymbolVar beside(SymbolVar var, SymbolVar other);
  SymbolVar partner_of(SymbolVar var);
  SymbolVar make_view(SymbolVar var);
  SymbolVar make_slice(SymbolVar var);
  SymbolVar make_convolution(SymbolVar var);
  SymbolVar make_operator(SymbolVar var);
  SymbolVar make_join(SymbolVar var);
  SymbolVar scatter_over_queues(SymbolVar var);
  void compile();

  Settings settings_;
  /// Placement has its own generator, so that it leaves the computation as it is.
  std::mt19937 random_;
  std::mt19937 placing_;
  std::shared_ptr<ComputingGraph> graph_;
  SymbolVarArray inputs_;
  SymbolVarArray vars_;
  SymbolVarArray outputs_;
  std::vector<bool> is_bound_;
  std::vector<HostTensorND> fetched_;
  std::unique_ptr<AsyncExecutable> func_;
};

}  // namespace inlay::test

#pragma once

#include <map>
#include <string>

#include "inlay/runtime/computing_graph.h"

namespace inlay::test {

/// A graph, and how to run it under its options.
struct Subject {
  using Size = std::map<std::string, int64_t>;

  /// All are float32, and the inputs come from `opr::Input`.
  SymbolVarArray inputs;
  SymbolVarArray outputs;
  /// Values for the inputs' symbols. The first must suit the graph; others that do not are skipped.
  std::vector<Size> sizes;
  /// Over the largest magnitude in an output.
  double tolerance = 2e-5;
  bool uses_callbacks = false;
  bool gives_up_inputs = false;
};

/// Expects each plan that a budget can choose to keep to it, and to give the plain plan's results. Returns
/// how many of them had loops.
size_t check_every_budget(ComputingGraph& graph, const Subject& subject);

}  // namespace inlay::test

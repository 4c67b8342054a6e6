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
  /// Values for the inputs' symbols. The first must suit the graph; others that do not are skipped, and
  /// counted.
  std::vector<Size> sizes;
  /// Over the largest magnitude in an output.
  double tolerance = 2e-5;
  bool uses_callbacks = false;
  bool gives_up_inputs = false;
};

/// What was checked and what was skipped, so that a test can fail if it has checked too little.
struct Coverage {
  /// Beyond the first of each subject. Those that the plain plan refuses are skipped.
  size_t further_sizes = 0;
  size_t skipped_sizes = 0;
  /// A budget that the plain plan meets is skipped.
  size_t budgets = 0;
  size_t skipped_budgets = 0;
  size_t with_loops = 0;

  Coverage& operator+=(const Coverage& other);
  /// Also notes the counts in the test's report.
  void expect_few_skipped(double share_of_sizes, double share_of_budgets) const;
};

/// Expects each plan that a budget can choose to keep to it, and to give the plain plan's results.
Coverage check_every_budget(ComputingGraph& graph, const Subject& subject);

}  // namespace inlay::test

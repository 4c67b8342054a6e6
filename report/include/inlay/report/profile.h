#pragma once

#include <iosfwd>
#include <memory>
#include <string>

#include "inlay/core/graph.h"
#include "inlay/plan/summary.h"

namespace inlay::report {

/// Times each kernel through the graph's event bus, for as long as it exists. Meanwhile only one executable
/// of the graph may run, with the plan that is given here. Read the results after `wait`.
class Profile {
 public:
  Profile(Graph& graph, PlanSummary plan);
  /// For a session, with its `event()`.
  Profile(EventBus& events, PlanSummary plan);
  ~Profile();

  /// For chrome://tracing or Perfetto: one event for each call of a kernel, and one track for each comp node.
  void write_chrome_trace(std::ostream& out) const;
  /// The steps that take longest, each with its mean time and its GFLOP/s or, if it is no product, its GB/s.
  std::string costliest_steps(size_t count = 10) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace inlay::report

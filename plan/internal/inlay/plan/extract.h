#pragma once

#include "inlay/core/program.h"

namespace inlay::plan {

struct Targets {
  /// Each gets a sink of its kind, numbered by its place in the list.
  VarNodeArray callbacks;
  VarNodeArray caller_outputs;
  VarNodeArray given_up_inputs;
};

/// Copies the operators that the targets depend on in any way, in the order of their insertion.
Program extract_program(const Graph& graph, const Targets& targets);

}  // namespace inlay::plan

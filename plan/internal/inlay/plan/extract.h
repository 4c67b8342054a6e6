#pragma once

#include "inlay/core/program.h"

namespace inlay::plan {

/// `next` of one run is `input` of the following one.
struct StateVars {
  VarNode* input = nullptr;
  VarNode* next = nullptr;
};

struct Targets {
  /// Each gets a sink of its kind, numbered by its place in the list.
  VarNodeArray callbacks;
  VarNodeArray caller_outputs;
  VarNodeArray given_up_inputs;
  std::vector<StateVars> states;
};

/// Copies the operators that the targets depend on in any way, in the order of their insertion.
/// Each shared tensor that an `AddUpdate` among them writes becomes a state too, after those of `targets`.
/// The states have no capacities yet.
Program extract_program(const Graph& graph, const Targets& targets);

}  // namespace inlay::plan

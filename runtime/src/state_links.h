#pragma once

// From the option `state` to a program and a signature that have states.

#include <map>
#include <string>
#include <vector>

#include "inlay/core/program.h"
#include "inlay/exec/signature.h"
#include "inlay/opr/symbol_var.h"

namespace inlay {

/// A place among a session's outputs, and one among its inputs.
struct StateLink {
  size_t output = 0;
  size_t input = 0;
};

/// In the order of the inputs. Throws unless each pattern names an output, and each of those an input of its
/// type.
std::vector<StateLink> link_states(const std::map<std::string, std::string>& patterns,
                                   const std::vector<NamedVar>& inputs, const std::vector<NamedVar>& outputs);

/// Finds how each state of a session grows and starts, and records it in both. Throws for a state that grows
/// without a bound.
void describe_states(Program& program, exec::Signature& signature, bool as_float16);

}  // namespace inlay

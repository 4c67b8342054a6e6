#pragma once

// The state from which a set of inputs runs.

#include "common/input_sets.h"

namespace inlay::cli {

/// By the name of each state that grows, its extent along that axis.
using GrowingStates = std::map<std::string, Dim>;

/// For a session that has neither run nor been given inputs or state.
GrowingStates growing_states(Session& session);

/// Writes the states that a set gives, once its inputs are bound. An empty tensor for a state that does not
/// grow stands for zeros, as in the first step of a merged decoder. For the first set, the result has all
/// states, so that `write_states` restores them.
StateReaders begin_step(Session& session, const StateReaders& given, const GrowingStates& growing,
                        bool is_first);

void write_states(Session& session, const StateReaders& states);

}  // namespace inlay::cli

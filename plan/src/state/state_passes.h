#pragma once

// The passes that only a program with state needs, in the order in which they run. Each lives in the file of
// its name.

#include "inlay/core/program.h"

namespace inlay::plan {

/// A branch that reads a state, and gives a tensor for it that is always empty, gives the state itself.
/// Merged decoders say "unchanged" that way.
Program pass_state_through(Program program);

/// Where a growing state's next value is a prefix whose length is data, the sink gets the whole and the
/// length. No shape then depends on data.
Program take_state_lengths(Program program);

/// A state that only an `if` reads and replaces becomes a state of both branches, at any depth, so that they
/// update it where it lies.
Program move_state_into_branches(Program program);

/// Gives each state's input the dtype that the state is kept in. The nodes that only move its elements work
/// in that dtype too.
Program halve_state(Program program);

/// Chooses the values that lie in each state's memory, and has the nodes that write over it wait for its
/// readers. Caches are appended to even without `may_overwrite`. The nodes must be placed. It chooses afresh
/// in a program that it has seen before.
Program place_state(Program program, bool may_overwrite);

}  // namespace inlay::plan

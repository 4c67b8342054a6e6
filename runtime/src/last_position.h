#pragma once

#include <set>
#include <string>
#include <vector>

#include "inlay/opr/symbol_var.h"
#include "state_links.h"

namespace inlay {

/// The outputs, with a slice in place of each that `names` lists. Throws for a name that is no output's, is
/// a state's, or has too few axes.
std::vector<NamedVar> take_last_positions(std::vector<NamedVar> outputs, const std::set<std::string>& names,
                                          const std::vector<StateLink>& links);

}  // namespace inlay

#pragma once

#include <string>

#include "inlay/core/program.h"

namespace inlay {

/// A line for each node, with values by their ids.
std::string to_text(const Program& program);

}  // namespace inlay

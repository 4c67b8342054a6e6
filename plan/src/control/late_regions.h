#pragma once

#include <vector>

#include "inlay/core/program.h"

namespace inlay::plan {

/// Whether the value is certain to have few enough elements to be a shape.
bool is_shape_sized(const VarType& type);

/// The nodes whose shapes follow from data, as groups that can each become one step: a group has all that
/// shares a data-dependent shape, and all that lies between those nodes. Each lists its nodes in order.
std::vector<std::vector<size_t>> find_late_regions(const Program& program);

}  // namespace inlay::plan

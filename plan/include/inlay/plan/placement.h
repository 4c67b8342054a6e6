#pragma once

#include <unordered_map>

#include "inlay/core/graph.h"

namespace inlay {

using DevicePlacement = std::unordered_map<const VarNode*, CompNode>;

/// The comp node of every var that `outputs` need, from the pins in the graph and a default. Nothing runs
/// and no device is touched. Two pins that meet are an error, which names them and the vars between.
DevicePlacement analyze_placement(const VarNodeArray& outputs, CompNode default_comp_node);

}  // namespace inlay

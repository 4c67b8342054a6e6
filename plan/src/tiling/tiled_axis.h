#pragma once

#include <utility>

#include "inlay/core/program.h"

namespace inlay::plan {

/// The value and the axis whose positions are the rows of a node under `split`.
inline std::pair<ValueId, size_t> rows_of(const Node& node, const Split& split) {
  if (const size_t* const axis = std::get_if<size_t>(&split.along)) return {node.outputs[0], *axis};
  size_t input = 0;
  while (!split.windows[input]) ++input;
  return {node.inputs[input], split.windows[input]->axis};
}

}  // namespace inlay::plan

#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "description.h"

namespace inlay::onnx {

/// An index into `FlatGraph::value_names`.
using ValueId = size_t;
/// An optional input or output that is left out.
constexpr ValueId kNoValue = std::numeric_limits<ValueId>::max();

struct FlatNode {
  struct BoundAttribute {
    std::string_view name;
    const Attribute::Value* value;
  };

  const Node* source = nullptr;
  /// Inside a function, it starts with the names of the calls that lead there.
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// None is a reference.
  std::vector<BoundAttribute> attributes;

  /// As in "node 'sum' (Add)".
  std::string describe() const { return "node '" + name + "' (" + source->op.to_string() + ")"; }
};

/// A model's graph without calls of its functions. It points into the description.
struct FlatGraph {
  /// Not always unique.
  std::vector<std::string> value_names;
  /// Each of these three runs parallel to the description's list.
  std::vector<ValueId> inputs;
  std::vector<ValueId> initializers;
  std::vector<ValueId> outputs;
  std::vector<FlatNode> nodes;
};

/// Throws if a function calls itself, or the result would be too large.
FlatGraph inline_functions(const ModelDescription& model);

/// Puts each node after those that it reads, and keeps an order that does so already. Throws if a value is
/// defined twice or never, or if there is a cycle.
void sort_nodes(FlatGraph& graph);

}  // namespace inlay::onnx

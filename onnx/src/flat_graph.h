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

struct FlatNode;

/// A graph without calls of functions. It points into the description.
struct FlatBody {
  const GraphDescription* source = nullptr;
  /// The attribute that holds it, unless it is the model's graph.
  std::string_view attribute;
  /// Each of these three runs parallel to the description's list.
  std::vector<ValueId> inputs;
  std::vector<ValueId> initializers;
  std::vector<ValueId> outputs;
  std::vector<FlatNode> nodes;
  /// The values from outer scopes that it reads or gives, which `sort_nodes` finds.
  std::vector<ValueId> captured;
};

struct FlatNode {
  struct BoundAttribute {
    std::string_view name;
    const Attribute::Value* value;
  };

  const Node* source = nullptr;
  /// Inside a function or a body, it starts with the path that leads there.
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// With references to a function's attributes resolved.
  std::vector<BoundAttribute> attributes;
  /// One for each attribute that is a graph.
  std::vector<FlatBody> bodies;

  /// The inputs that are given, and what the bodies capture.
  std::vector<ValueId> reads() const;
  /// As in "node 'sum' (Add)".
  std::string describe() const { return "node '" + name + "' (" + source->op.to_string() + ")"; }
};

struct FlatGraph : FlatBody {
  /// Of the values in bodies too. Not always unique.
  std::vector<std::string> value_names;
};

/// Throws if a function calls itself, or the result would be too large.
FlatGraph inline_functions(const ModelDescription& model);

/// Puts each node after those that it or its bodies read, and keeps an order that does so already. Throws if
/// a value is defined twice or never, or if there is a cycle.
void sort_nodes(FlatGraph& graph);

}  // namespace inlay::onnx

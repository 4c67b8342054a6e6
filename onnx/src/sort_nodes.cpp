#include <algorithm>
#include <optional>

#include "flat_graph.h"
#include "inlay/core/fail.h"
#include "inlay/core/graph_algorithms.h"

namespace inlay::onnx {
namespace {

/// The last node of one cycle. `edges` are in the order of their readers.
size_t node_on_cycle(size_t nodes, const std::vector<Edge>& edges) {
  // Nodes without readers go, again and again. Each that stays has a reader that stays.
  std::vector<size_t> readers(nodes);
  for (const Edge& edge : edges) ++readers[edge.first];
  std::vector<size_t> unread;
  for (size_t node = 0; node < nodes; ++node) {
    if (readers[node] == 0) unread.push_back(node);
  }
  for (size_t i = 0; i < unread.size(); ++i) {
    for (const Edge& edge : std::ranges::equal_range(edges, unread[i], {}, &Edge::second)) {
      if (--readers[edge.first] == 0) unread.push_back(edge.first);
    }
  }
  std::vector<size_t> next(nodes);
  size_t start = 0;
  for (const auto& [producer, reader] : edges) {
    if (readers[reader] > 0) start = next[producer] = reader;
  }
  for (size_t step = 0; step < nodes; ++step) start = next[start];
  size_t last = start;
  for (size_t node = next[start]; node != start; node = next[node]) last = std::max(last, node);
  return last;
}

/// Recurses on the nesting of bodies, which is limited.
class Sorter {
 public:
  explicit Sorter(const std::vector<std::string>& names) : names_(names), definitions_(names.size()) {}

  /// `place` ends an error, as in " in the body of node 'loop' (Loop)".
  void sort(FlatBody& body, const std::string& place) {
    define(body.inputs, {&body}, place);
    define(body.initializers, {&body}, place);
    for (size_t i = 0; i < body.nodes.size(); ++i) define(body.nodes[i].outputs, {&body, i}, place);
    std::vector<ValueId>& captured = body.captured;
    std::vector<Edge> edges;
    for (size_t reader = 0; reader < body.nodes.size(); ++reader) {
      FlatNode& node = body.nodes[reader];
      for (FlatBody& inner : node.bodies)
        sort(inner, fmt::format(" in the {} of {}", inner.attribute, node.describe()));
      for (const ValueId value : node.reads()) {
        const Definition& definition = definitions_[value];
        if (!definition.body) fail("{} reads '{}', which is undefined", node.describe(), names_[value]);
        if (definition.body != &body) {
          captured.push_back(value);
        } else if (definition.node) {
          edges.emplace_back(*definition.node, reader);
        }
      }
    }
    for (const ValueId value : body.outputs) {
      if (value == kNoValue) fail("an output is an input that the function's call leaves out{}", place);
      if (!definitions_[value].body) fail("the output '{}' is undefined{}", names_[value], place);
      if (definitions_[value].body != &body) captured.push_back(value);
    }
    reorder(body.nodes, edges);
    std::ranges::sort(captured);
    captured.erase(std::unique(captured.begin(), captured.end()), captured.end());
  }

 private:
  struct Definition {
    const FlatBody* body = nullptr;
    /// Absent for an input or an initializer.
    std::optional<size_t> node;
  };

  void define(const std::vector<ValueId>& values, const Definition& definition, const std::string& place) {
    for (const ValueId value : values) {
      if (value == kNoValue) continue;
      if (definitions_[value].body) fail("the value '{}' is defined twice{}", names_[value], place);
      definitions_[value] = definition;
    }
  }

  static void reorder(std::vector<FlatNode>& nodes, const std::vector<Edge>& edges) {
    const std::optional<std::vector<size_t>> order = topological_order(nodes.size(), edges);
    if (!order)
      fail("the graph has a cycle through {}", nodes[node_on_cycle(nodes.size(), edges)].describe());
    if (std::ranges::is_sorted(*order)) return;
    std::vector<FlatNode> sorted;
    sorted.reserve(order->size());
    for (const size_t index : *order) sorted.push_back(std::move(nodes[index]));
    nodes = std::move(sorted);
  }

  const std::vector<std::string>& names_;
  /// By value.
  std::vector<Definition> definitions_;
};

}  // namespace

std::vector<ValueId> FlatNode::reads() const {
  std::vector<ValueId> values = inputs;
  std::erase(values, kNoValue);
  for (const FlatBody& body : bodies) values.insert(values.end(), body.captured.begin(), body.captured.end());
  return values;
}

void sort_nodes(FlatGraph& graph) { Sorter(graph.value_names).sort(graph, ""); }

}  // namespace inlay::onnx

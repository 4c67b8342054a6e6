#include <algorithm>
#include <optional>

#include "flat_graph.h"
#include "inlay/core/fail.h"
#include "inlay/core/graph_algorithms.h"

namespace inlay::onnx {
namespace {

// In place of a node's index.
constexpr size_t kUndefined = std::numeric_limits<size_t>::max();
constexpr size_t kGiven = kUndefined - 1;

std::vector<size_t> find_producers(const FlatGraph& graph) {
  std::vector<size_t> producers(graph.value_names.size(), kUndefined);
  const auto define = [&](const std::vector<ValueId>& values, size_t producer) {
    for (const ValueId value : values) {
      if (value == kNoValue) continue;
      if (producers[value] != kUndefined) fail("the value '{}' is defined twice", graph.value_names[value]);
      producers[value] = producer;
    }
  };
  define(graph.inputs, kGiven);
  define(graph.initializers, kGiven);
  for (size_t i = 0; i < graph.nodes.size(); ++i) define(graph.nodes[i].outputs, i);
  return producers;
}

std::vector<Edge> find_edges(const FlatGraph& graph) {
  const std::vector<size_t> producers = find_producers(graph);
  std::vector<Edge> edges;
  for (size_t reader = 0; reader < graph.nodes.size(); ++reader) {
    for (const ValueId value : graph.nodes[reader].inputs) {
      if (value == kNoValue || producers[value] == kGiven) continue;
      if (producers[value] == kUndefined) {
        fail("{} reads '{}', which is undefined", graph.nodes[reader].describe(), graph.value_names[value]);
      }
      edges.emplace_back(producers[value], reader);
    }
  }
  for (const ValueId value : graph.outputs) {
    if (producers[value] == kUndefined) fail("the output '{}' is undefined", graph.value_names[value]);
  }
  return edges;
}

// The last edge of the shortest prefix that has a cycle lies on that cycle.
size_t node_on_cycle(size_t nodes, const std::vector<Edge>& edges) {
  const auto closing = std::ranges::partition_point(edges, [&](const Edge& last) {
    return topological_order(nodes, {edges.data(), &last + 1}).has_value();
  });
  return closing->second;
}

}  // namespace

void sort_nodes(FlatGraph& graph) {
  const std::vector<Edge> edges = find_edges(graph);
  const std::optional<std::vector<size_t>> order = topological_order(graph.nodes.size(), edges);
  if (!order) {
    fail("the graph has a cycle through {}",
         graph.nodes[node_on_cycle(graph.nodes.size(), edges)].describe());
  }
  std::vector<FlatNode> sorted;
  sorted.reserve(order->size());
  for (const size_t index : *order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
}

}  // namespace inlay::onnx

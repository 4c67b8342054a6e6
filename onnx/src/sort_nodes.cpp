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

}  // namespace

void sort_nodes(FlatGraph& graph) {
  const std::vector<Edge> edges = find_edges(graph);
  const std::optional<std::vector<size_t>> order = topological_order(graph.nodes.size(), edges);
  if (!order) {
    fail("the graph has a cycle through {}",
         graph.nodes[node_on_cycle(graph.nodes.size(), edges)].describe());
  }
  if (std::ranges::is_sorted(*order)) return;
  std::vector<FlatNode> sorted;
  sorted.reserve(order->size());
  for (const size_t index : *order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
}

}  // namespace inlay::onnx

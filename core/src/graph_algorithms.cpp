#include "inlay/core/graph_algorithms.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/connected_components.hpp>
#include <boost/graph/strong_components.hpp>
#include <boost/graph/topological_sort.hpp>

namespace inlay {
namespace {

using Undirected = boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS>;
using Directed = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS>;

}  // namespace

std::vector<size_t> connected_components(size_t vertices, std::span<const Edge> edges) {
  const Undirected graph(edges.begin(), edges.end(), vertices);
  std::vector<size_t> component(vertices);
  boost::connected_components(graph, component.data());
  return component;
}

std::vector<size_t> strong_components(size_t vertices, std::span<const Edge> edges) {
  const Directed graph(edges.begin(), edges.end(), vertices);
  std::vector<size_t> component(vertices);
  boost::strong_components(graph, component.data());
  return component;
}

std::vector<std::optional<size_t>> paths_to_nearest(size_t vertices, std::span<const Edge> edges,
                                                    std::span<const size_t> roots) {
  const Undirected graph(edges.begin(), edges.end(), vertices);
  std::vector<std::optional<size_t>> towards_root(vertices);
  for (const size_t root : roots) towards_root[root] = root;
  std::vector<boost::default_color_type> colours(vertices, boost::white_color);
  boost::queue<size_t> frontier;
  const auto recorder = boost::record_predecessors(towards_root.data(), boost::on_tree_edge());
  boost::breadth_first_visit(graph, roots.begin(), roots.end(), frontier, boost::make_bfs_visitor(recorder),
                             colours.data());
  return towards_root;
}

std::optional<std::vector<size_t>> topological_order(size_t vertices, std::span<const Edge> edges) {
  // Boost lists targets before sources, so it is given the edges reversed.
  Directed graph(vertices);
  for (const auto& [source, target] : edges) boost::add_edge(target, source, graph);
  std::vector<size_t> order;
  try {
    boost::topological_sort(graph, std::back_inserter(order));
  } catch (const boost::not_a_dag&) {
    return std::nullopt;
  }
  return order;
}

}  // namespace inlay

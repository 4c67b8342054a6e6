#pragma once

// Boost.Graph behind plain signatures, so that its headers are compiled once. None of these recurses.

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace inlay {

using Edge = std::pair<size_t, size_t>;

/// For each vertex of an undirected graph, the number of its component. Numbers are below `vertices`.
std::vector<size_t> connected_components(size_t vertices, std::span<const Edge> edges);

/// The same for a directed graph, in which a component's vertices all reach one another.
std::vector<size_t> strong_components(size_t vertices, std::span<const Edge> edges);

/// For each vertex of an undirected graph, its neighbour on a shortest path to the nearest of `roots`.
/// A root has itself, and a vertex that reaches none has nothing.
std::vector<std::optional<size_t>> paths_to_nearest(size_t vertices, std::span<const Edge> edges,
                                                    std::span<const size_t> roots);

/// The vertices with every edge's source before its target; absent if there is a cycle. Vertices that
/// are in such an order already stay in it.
std::optional<std::vector<size_t>> topological_order(size_t vertices, std::span<const Edge> edges);

}  // namespace inlay

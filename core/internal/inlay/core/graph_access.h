#pragma once

// What the layers above need from a `Graph` and users do not.

#include <functional>
#include <optional>

#include "inlay/core/graph.h"

namespace inlay {

/// Where an executable keeps a var.
struct VarLocation {
  CompNode comp_node;
  bool is_static = false;
  bool forced_dynamic = false;
  /// Absent before the first run.
  std::optional<TensorShape> shape;
  DeviceTensorND tensor;
  const void* last_address = nullptr;
};

/// Gives nothing for a var that the executable does not compute.
using VarLocator = std::function<std::optional<VarLocation>(const VarNode&)>;

struct GraphAccess {
  /// In the order of their insertion.
  static std::span<const std::unique_ptr<OperatorNodeBase>> nodes(const Graph& graph);
  /// Keeps later nodes from being merged with those from `first` on, which belong to a body.
  static void close_scope(Graph& graph, size_t first);
  /// The most that an importer has held besides the graph, which counts towards the size of the process.
  static size_t& import_bytes(const Graph& graph);
  /// Makes `owner` the graph's latest executable.
  static void set_locator(Graph& graph, const void* owner, VarLocator locator);
  /// If `owner` is the latest executable, keeps its answers but for the tensors, as it is about to go.
  static void retire_locator(Graph& graph, const void* owner);
  static std::optional<VarLocation> locate(const VarNode& var);
  /// The var's own flags, without a compile's verdict.
  static VarFlag declared_flags(const VarNode& var);
};

}  // namespace inlay

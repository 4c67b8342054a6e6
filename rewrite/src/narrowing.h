#pragma once

// What one node needs of its inputs, to compute a part of its output.

#include <optional>
#include <vector>

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// The positions [start, start + count) of an axis. If there are none, they may start anywhere.
struct Span {
  Dim start;
  Dim count;

  Dim end() const { return start + count; }
  bool operator==(const Span&) const = default;
};

/// A span for each axis of a tensor.
using Part = std::vector<Span>;

Part whole_part(const Dims& shape);
Dims shape_of(const Part& part);

struct Narrowing {
  /// Null for a view.
  OperatorPtr op;
  /// What the node computes. It covers the wanted part, and has wrong values in the margins around that.
  Part output;
  std::vector<Part> inputs;
};

/// Absent if the node must run as it is. A view is narrowed also if all of its output is wanted.
std::optional<Narrowing> narrow_node(const Program& program, const Node& node, const Part& wanted);

/// Whether the input is a constant that a kernel may pack, so that a part of it must be a constant too.
bool is_constant_weight(const Program& program, const Node& node, size_t input);

}  // namespace inlay::rewrite

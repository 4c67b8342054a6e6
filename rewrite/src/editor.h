#pragma once

// What passes that match patterns share: looking around in a program, and changing it while doing so.

#include <deque>
#include <optional>
#include <vector>

#include "inlay/core/program.h"
#include "inlay/opr/formula.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Axis `i` of a result is axis `order[i]` of its source.
using Permutation = std::vector<size_t>;

/// Nodes that a change leaves without readers stay, for pruning to remove. Readers are those at the start.
class Editor {
 public:
  explicit Editor(Program program);

  const Program& program() const { return program_; }
  /// Adding values moves the types, hence the copy.
  Dims shape(ValueId id) const { return program_.values[id].type.shape; }
  DType dtype(ValueId id) const { return program_.values[id].type.dtype; }
  /// The value of a constant with one element, if it is a float of at most 32 bits.
  std::optional<float> scalar(ValueId id) const;

  /// Whether the value is a constant on the comp node of `reader`.
  bool is_constant_for(ValueId id, const Node& reader) const;
  /// Whether no flag asks for the value's memory.
  bool may_vanish(ValueId id) const;
  /// Whether the two may become one step.
  bool may_join(const Node& node, const Node& anchor) const;
  const Node& maker(ValueId id) const { return *producers_[id]; }
  /// The node that makes `id`, if it may join `anchor` and `id` may vanish.
  const Node* producer(ValueId id, const Node& anchor) const;
  /// The same, if the value is also read just `reads` times.
  const Node* private_producer(ValueId id, const Node& anchor, size_t reads = 1) const;
  /// The one node that reads `id`, if it may join `anchor` and `id` may vanish.
  const Node* only_reader(ValueId id, const Node& anchor) const;
  const std::vector<size_t>& readers(ValueId id) const { return readers_[id]; }

  std::optional<View> view_of(const Node& node) const { return program_.forwarding(node).view; }
  bool is_reshape(const Node& node) const;

  /// Each adds a node just before `place`, which is one of the program's own, and gives its output.
  ValueId add(OperatorPtr op, std::vector<ValueId> inputs, VarType type, const Node& place);
  ValueId add_constant(const ConstantPtr& constant, const Node& place);
  ValueId add_view(const char* name, const View& view, ValueId id, const Dims& extents, const Node& place);
  /// These add nothing where nothing would change.
  ValueId reshaped(ValueId id, const Dims& wanted, const Node& place);
  ValueId transposed(ValueId id, const Permutation& order, const Node& place);
  ValueId cropped(ValueId id, const Dims& starts, const Dims& extents, const Node& place);

  /// Lays an added value out in the order of `model`.
  void copy_order(ValueId id, ValueId model) { program_.values[id].order = program_.values[model].order; }

  /// Has `node` compute its outputs in another way.
  void replace(const Node& node, OperatorPtr op, std::vector<ValueId> inputs);
  /// Has `node` do the work of the added node that makes `id`.
  void replace_by_maker(const Node& node, ValueId id) { replace(node, maker(id).op, maker(id).inputs); }
  /// Makes the output of `node` a reshaped view of `source`.
  void replace_by_view(const Node& node, ValueId source);

  Program finish() &&;

 private:
  size_t index_of(const Node& node) const { return static_cast<size_t>(&node - program_.nodes.data()); }

  Program program_;
  std::vector<const Node*> producers_;
  std::vector<std::vector<size_t>> readers_;
  /// With the index of the node that each goes before.
  std::deque<std::pair<size_t, Node>> added_;
};

/// Whether an elementwise node applies just one term of this kind to its inputs, in their order.
bool is_single_term(const Node* node, opr::Formula::Term::Kind kind);
/// The mode of such a node.
std::optional<opr::Mode> single_mode(const Node* node);

/// Whether `node` is a plain product with a constant matrix, and may join `anchor`.
bool is_dense_layer(const Editor& editor, const Node& node, const Node& anchor);

/// The most elements that a tensor of this shape can have. Absent if there is no bound.
std::optional<int64_t> most_elements(std::span<const Dim> shape);

Permutation identity_order(size_t rank);

}  // namespace inlay::rewrite

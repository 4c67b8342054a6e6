#pragma once

// The value that the compiler's passes hand to one another: a copy of the part of a graph that is compiled.

#include <optional>
#include <string>
#include <vector>

#include "inlay/core/abilities.h"
#include "inlay/core/builtin_operator.h"
#include "inlay/core/chunk.h"
#include "inlay/core/graph.h"
#include "inlay/core/kernel.h"
#include "inlay/core/region.h"

namespace inlay {

/// Its id stays the same through all rewrites.
struct Value {
  VarType type;
  std::string name;
  VarFlag flags{};
  /// Null for a value that the compiler made.
  const VarNode* origin = nullptr;
  /// Set by placement.
  CompNode comp_node;
  /// How it is laid out when it has memory of its own.
  AxisOrder order = AxisOrder::kRowMajor;
  /// Where its shape depends on data but has a bound, the most that each extent can be. Otherwise empty.
  Dims most_shape;
};

struct Node {
  OperatorPtr op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::string name;
  /// Before placement, the user's pin if there is one.
  CompNode comp_node;
  int priority = 0;
  OperatorNodeBase* origin = nullptr;
  /// Chosen once the nodes are final. Null for inputs, outputs and late nodes.
  std::shared_ptr<Kernel> kernel;
  /// For a node that writes over a state: an output of each node that reads the old contents.
  std::vector<ValueId> after;
};

/// Reads one compiled output, which makes a callback a step and a reader like any other.
class SinkOp final : public Operator {
 public:
  /// A `kState` reads a state's next value, and perhaps a count of the positions that are kept of it.
  enum class Kind { kCallback, kCallerBuffer, kState };

  SinkOp(Kind kind, size_t index) : kind_(kind), index_(index) {}
  Kind kind() const { return kind_; }
  /// Among the outputs of its kind, or `ProgramState::index`.
  size_t index() const { return index_; }

  std::string_view name() const override { return "output"; }
  VarTypes infer(InferContext&) const override { return {}; }
  OperatorTraits traits() const override { return {.crosses_comp_nodes = kind_ != Kind::kCallback}; }
  bool accepts_strides(size_t) const override { return kind_ != Kind::kCallerBuffer; }

 private:
  Kind kind_;
  size_t index_;
};

/// What makes an input a state.
struct ProgramState {
  /// A value that lies in the state's memory.
  struct Version {
    ValueId value = 0;
    Sharing sharing = Sharing::kOwn;
  };

  /// The same in a program and in its bodies.
  size_t index = 0;
  /// Of the elements that are kept, which `halve_state` makes the input's.
  DType dtype;
  /// The most that each extent can be.
  Dims capacity;
  std::optional<size_t> growing_axis;
  /// Whether the branches of an `if` read and replace it. Its sink then only keeps that `if` alive.
  bool is_in_branches = false;
  /// Those after the input itself, in their order. `place_state` chooses them.
  std::vector<Version> versions;
};

struct ProgramInput {
  std::shared_ptr<const InputSource> source;
  const VarNode* var = nullptr;
  std::string name;
  ValueId value = 0;
  bool given_up = false;
  std::optional<ProgramState> state;
};

struct Program {
  /// Those that no node makes or reads any more stay in the list.
  std::vector<Value> values;
  /// Producers come before their readers.
  std::vector<Node> nodes;
  /// Also those of which only the shape is needed.
  std::vector<ProgramInput> inputs;
  std::vector<Requirement> requirements;
  /// Set before the first pass.
  const CpuBackend* cpu = nullptr;
  /// How many names have been made up for the symbols of bodies.
  size_t symbol_count = 0;

  const Abilities& abilities(const Node& node) const { return abilities_of(node.comp_node, *cpu); }
  /// Whether the node's kernel takes this input, or its outputs, when they are not contiguous.
  bool reads_any_strides(const Node& node, size_t input) const;
  bool writes_any_strides(const Node& node) const;
  VarTypes types_of(std::span<const ValueId> ids) const;
  Forwarding forwarding(const Node& node) const;
  bool is_late(const Node& node) const;
  /// Whether the input has to be computed for the node, rather than being known beforehand as far as
  /// the node uses it.
  bool needs(const Node& node, size_t input) const;
  /// The inputs that the node needs, with repeats.
  std::vector<ValueId> needed_inputs(const Node& node) const;

  /// For each value, the index of the node that makes it.
  std::vector<std::optional<size_t>> producers() const;
  /// For each value, the nodes that need it, in order, once for each time that they do.
  std::vector<std::vector<size_t>> readers() const;
  /// For each value, whether a reader takes it only if it is contiguous.
  std::vector<bool> wanted_contiguous() const;

  /// The values in the caller's buffers, by the indices of their sinks.
  std::vector<ValueId> outputs() const;

  /// The index of the node that reads the state's next value.
  size_t sink_of(const ProgramState& state) const;

  /// Adds a value that only the compiler knows.
  ValueId add_value(VarType type, std::string name);
  /// Adds an input of that type, with its node.
  ValueId add_input(const VarType& type, const std::string& name);
  /// Outputs are added last, and in their order.
  void add_output(ValueId id);
  /// Makes an input the constant or the dim values that `known` has, and takes it off the list.
  void fix_input(size_t index, const VarType& known);
  /// Adds a value of the same type that only the compiler knows, and returns the node that copies into it.
  Node make_copy(ValueId source, const Node& producer, CompNode target, bool transfers);
};

/// The sink, if the node is one of that kind.
const SinkOp* as_sink(const Node& node, SinkOp::Kind kind);

/// False if the value's flags say that the user wants to find it in memory.
bool may_be_fused_away(const Value& value);

}  // namespace inlay

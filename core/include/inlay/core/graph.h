#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "inlay/core/event_bus.h"
#include "inlay/core/operator.h"

namespace inlay {

class Graph;
class OperatorNodeBase;

/// An operator's optional name and comp node.
class OperatorNodeConfig {
 public:
  OperatorNodeConfig() = default;
  OperatorNodeConfig(const char* name) : name_(name) {}
  OperatorNodeConfig(std::string name, CompNode comp_node = {})
      : name_(std::move(name)), comp_node_(comp_node) {}
  OperatorNodeConfig(CompNode comp_node) : comp_node_(comp_node) {}

  const std::string& name() const { return name_; }
  CompNode comp_node() const { return comp_node_; }
  OperatorNodeConfig& name(std::string name) { return name_ = std::move(name), *this; }
  OperatorNodeConfig& comp_node(CompNode comp_node) {
    return comp_node_ = comp_node, per_output_.clear(), *this;
  }
  /// A comp node for each output, which only `opr::Split` takes. A list of one is the same as `comp_node`.
  OperatorNodeConfig& comp_node_arr(std::vector<CompNode> comp_nodes);
  /// Empty unless several were given.
  const std::vector<CompNode>& comp_node_arr() const { return per_output_; }

 private:
  std::string name_;
  CompNode comp_node_;
  std::vector<CompNode> per_output_;
};

/// One output of one operator. Where it lies is a fact about the graph's latest executable.
class VarNode {
 public:
  using Flag = VarFlag;

  /// Counts the graph's vars from 0, in the order of their making.
  size_t id() const { return id_; }
  const std::string& name() const { return name_; }
  VarNode& name(std::string name) { return name_ = std::move(name), *this; }
  OperatorNodeBase* owner_opr() const { return owner_; }
  Graph* owner_graph() const;

  /// As inferred when the var was made.
  const VarType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  /// The shape in the latest run, or else the inferred one, which must then hold no symbol.
  TensorShape shape() const;
  /// Invalid until a compile if nothing places the var.
  CompNode comp_node() const;

  /// Flags take effect in the next compile.
  VarNode& add_flag(Flag flag);
  bool contain_flag(Flag flag) const;

  /// Static vars keep their tensor for as long as the executable lives; dynamic ones are empty once released.
  DeviceTensorND dev_tensor() const;
  /// The address that the var last had, also once the executable is gone. Null if it was fused away or never
  /// computed.
  const void* prev_dev_ptr() const;

 private:
  friend class Graph;
  friend struct GraphAccess;
  VarNode(size_t id, OperatorNodeBase* owner, VarType type, Flag flags)
      : id_(id), owner_(owner), type_(std::move(type)), flags_(flags) {}

  size_t id_;
  OperatorNodeBase* owner_;
  VarType type_;
  Flag flags_;
  std::string name_;
  CompNode likely_comp_node_;
};

using VarNodeArray = std::vector<VarNode*>;

/// An operator at its place in a graph.
class OperatorNodeBase {
 public:
  size_t id() const { return id_; }
  Graph* owner_graph() const { return graph_; }
  const OperatorPtr& op() const { return op_; }
  const OperatorNodeConfig& config() const { return config_; }
  /// The config's name, or else the operator's with the node's id.
  std::string name() const;

  const VarNodeArray& input() const { return inputs_; }
  const VarNodeArray& output() const { return outputs_; }
  VarNode* input(size_t index) const { return inputs_.at(index); }
  VarNode* output(size_t index) const { return outputs_.at(index); }

  /// Among operators that are ready, the lowest number runs first.
  int priority() const { return priority_; }
  void priority(int priority) { priority_ = priority; }

 private:
  friend class Graph;
  OperatorNodeBase() = default;

  size_t id_ = 0;
  Graph* graph_ = nullptr;
  OperatorPtr op_;
  OperatorNodeConfig config_;
  VarNodeArray inputs_;
  VarNodeArray outputs_;
  int priority_ = 0;
};

/// Owns operators and vars. Build one from one thread at a time.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  virtual ~Graph();

  /// Infers the outputs and adds the operator; or returns an equal one (in class, parameters, inputs
  /// and comp node) that is there already.
  OperatorNodeBase* insert_opr(OperatorPtr op, VarNodeArray inputs, const OperatorNodeConfig& config = {});

  EventBus& event() { return events_; }
  size_t nr_oprs_in_graph() const;

 private:
  friend struct GraphAccess;
  struct State;

  VarTypes infer_with_current_shapes(const OperatorNodeBase& node);

  EventBus events_;
  std::unique_ptr<State> state_;
};

/// Whether the var is persistent or has its place before the run. It may be asked before a compile.
bool is_static_var_storage(const VarNode* var);

}  // namespace inlay

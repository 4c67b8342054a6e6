#include "inlay/core/graph.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/events.h"
#include "inlay/core/fail.h"
#include "inlay/core/graph_access.h"
#include "inlay/core/inference.h"

namespace inlay {
namespace {

VarTypes infer_node(const OperatorNodeBase& node) {
  VarTypes inputs;
  inputs.reserve(node.input().size());
  for (const VarNode* input : node.input()) inputs.push_back(input->type());
  return infer_outputs(*node.op(), inputs, node.config().name()).outputs;
}

VarFlag with_implied_flags(VarFlag flags) {
  if (has_any(flags, VarFlag::PERSISTENT_DEVICE_VALUE))
    flags = flags | VarFlag::NO_MEM_RECLAIM | VarFlag::DISALLOW_RT_FORCE_DYNAMIC_MEM_ALLOC;
  return flags | VarFlag::ALLOW_EMPTY_SHAPE;
}

bool is_stale_input(const std::unique_ptr<OperatorNodeBase>& node) {
  return as<InputSource>(node->op()) && infer_node(*node)[0].shape != node->output(0)->type().shape;
}

/// What makes two nodes interchangeable.
struct NodeKey {
  /// Stands for all operators that are equal to the node's.
  const Operator* op;
  OperatorNodeBase* node;

  bool operator==(const NodeKey& other) const {
    return op == other.op && node->input() == other.node->input();
  }

  struct Hash {
    size_t operator()(const NodeKey& key) const {
      size_t hash = std::hash<const Operator*>()(key.op);
      for (const VarNode* input : key.node->input()) hash = hash * 31 + input->id();
      return hash;
    }
  };
};

}  // namespace

struct Graph::State {
  std::vector<std::unique_ptr<OperatorNodeBase>> nodes;
  std::vector<std::unique_ptr<VarNode>> vars;
  /// The first operator of each identity on each comp node.
  std::unordered_map<std::string, OperatorPtr> operators;
  std::unordered_set<NodeKey, NodeKey::Hash> distinct_nodes;
  size_t import_bytes = 0;

  std::recursive_mutex locator_mutex;
  const void* locator_owner = nullptr;
  VarLocator locator;
};

Graph::Graph() : state_(std::make_unique<State>()) {}
Graph::~Graph() = default;

size_t Graph::nr_oprs_in_graph() const { return state_->nodes.size(); }

// The caller may have resized a host tensor since its var was made, so a mismatch is checked again
// against the present shapes before it is reported.
VarTypes Graph::infer_with_current_shapes(const OperatorNodeBase& node) {
  try {
    return infer_node(node);
  } catch (const InvalidArgument&) {
    if (std::ranges::none_of(state_->nodes, is_stale_input)) throw;
  }
  std::vector<bool> has_reader(state_->vars.size());
  for (const std::unique_ptr<OperatorNodeBase>& earlier : state_->nodes) {
    for (const VarNode* input : earlier->input()) has_reader[input->id()] = true;
  }
  for (const std::unique_ptr<OperatorNodeBase>& earlier : state_->nodes) {
    try {
      VarTypes types = infer_node(*earlier);
      for (size_t i = 0; i < types.size(); ++i) {
        VarNode& var = *earlier->output(i);
        // A var keeps the rank that its readers were built for.
        if (!has_reader[var.id()] || types[i].rank() == var.type_.rank()) var.type_ = std::move(types[i]);
      }
    } catch (const InvalidArgument&) {
      continue;  // It may never be compiled at these shapes; a compile that needs it reports it.
    }
  }
  return infer_node(node);
}

OperatorNodeBase* Graph::insert_opr(OperatorPtr op, VarNodeArray inputs, const OperatorNodeConfig& config) {
  if (!op) fail("insert_opr was given no operator");
  if (!config.comp_node_arr().empty()) {
    fail("{} takes one comp node, not {}", op->name(), config.comp_node_arr().size());
  }
  for (const VarNode* input : inputs) {
    if (!input) fail("{} was given an empty var", op->name());
    if (input->owner_graph() != this)
      fail("{} was given '{}', a var of another graph", op->name(), input->name());
    if (has_any(input->flags_, VarFlag::VOLATILE_CONTENT)) {
      fail("{} may not read '{}', which is another operator's scratch", op->name(), input->name());
    }
  }
  std::string identity = identity_of(*op) + config.comp_node().to_string();
  const auto equal = state_->operators.find(identity);
  const OperatorPtr& first = equal == state_->operators.end() ? op : equal->second;

  std::unique_ptr<OperatorNodeBase> node(new OperatorNodeBase);
  node->id_ = state_->nodes.size();
  node->graph_ = this;
  // Every pass asks every node's operator, so a large graph plans faster with few of them to keep in cache.
  node->op_ = as<BuiltinOperator>(op) ? first : op;
  node->config_ = config;
  node->inputs_ = std::move(inputs);
  const NodeKey key{first.get(), node.get()};
  if (const auto known = state_->distinct_nodes.find(key); known != state_->distinct_nodes.end()) {
    events_.signal(event::OprInserted{true, known->node});
    return known->node;
  }
  VarTypes types = infer_with_current_shapes(*node);

  CompNode comp_node = config.comp_node();
  for (size_t i = 0; i < node->inputs_.size() && !comp_node.valid(); ++i) {
    if (node->op_->input_use(i) == InputUse::kDeviceValue) comp_node = node->inputs_[i]->likely_comp_node_;
  }
  if (const auto* constant = as<ConstantSource>(node->op_); constant && !comp_node.valid()) {
    comp_node = constant->preferred_comp_node();
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const VarFlag flags = with_implied_flags(node->op_->output_flags(i));
    std::unique_ptr<VarNode> var(new VarNode(state_->vars.size(), node.get(), std::move(types[i]), flags));
    var->name_ = types.size() == 1 ? node->name() : fmt::format("{}:{}", node->name(), i);
    var->likely_comp_node_ = comp_node;
    node->outputs_.push_back(state_->vars.emplace_back(std::move(var)).get());
  }
  OperatorNodeBase* const inserted = state_->nodes.emplace_back(std::move(node)).get();
  state_->operators.try_emplace(std::move(identity), inserted->op_);
  state_->distinct_nodes.insert(key);
  events_.signal(event::OprInserted{false, inserted});
  return inserted;
}

OperatorNodeConfig& OperatorNodeConfig::comp_node_arr(std::vector<CompNode> comp_nodes) {
  comp_node(comp_nodes.size() == 1 ? comp_nodes[0] : CompNode());
  if (comp_nodes.size() > 1) per_output_ = std::move(comp_nodes);
  return *this;
}

std::string OperatorNodeBase::name() const {
  return config_.name().empty() ? fmt::format("{}#{}", op_->name(), id_) : config_.name();
}

Graph* VarNode::owner_graph() const { return owner_->owner_graph(); }

TensorShape VarNode::shape() const {
  const std::optional<VarLocation> location = GraphAccess::locate(*this);
  if (location && location->shape) return *location->shape;
  if (!all_constant(type_.shape))
    fail("the shape {} of '{}' is known only in a run", to_string(type_.shape), name_);
  return evaluate_shape(type_.shape);
}

CompNode VarNode::comp_node() const {
  const std::optional<VarLocation> location = GraphAccess::locate(*this);
  return location ? location->comp_node : likely_comp_node_;
}

VarNode& VarNode::add_flag(Flag flag) {
  const Flag fixed =
      Flag::NO_SYS_MEM_ALLOC | Flag::PERSISTENT_DEVICE_VALUE | Flag::RT_FORCE_DYNAMIC_MEM_ALLOC;
  if (has_any(flag, fixed) && (flags_ | flag) != flags_) {
    fail("'{}' cannot be given a flag that only its operator or the compiler may set", name_);
  }
  flags_ = flags_ | flag;
  return *this;
}

bool VarNode::contain_flag(Flag flag) const {
  if (has_any(flags_, flag)) return true;
  if (!has_any(flag, Flag::RT_FORCE_DYNAMIC_MEM_ALLOC)) return false;
  const std::optional<VarLocation> location = GraphAccess::locate(*this);
  return location && location->forced_dynamic;
}

DeviceTensorND VarNode::dev_tensor() const {
  return GraphAccess::locate(*this).value_or(VarLocation()).tensor;
}

const void* VarNode::prev_dev_ptr() const {
  return GraphAccess::locate(*this).value_or(VarLocation()).last_address;
}

bool is_static_var_storage(const VarNode* var) {
  if (!var) fail("is_static_var_storage was given an empty var");
  if (const std::optional<VarLocation> location = GraphAccess::locate(*var)) return location->is_static;
  if (var->contain_flag(VarFlag::NO_SYS_MEM_ALLOC | VarFlag::NO_SYS_STATIC_MEM_ALLOC)) {
    return var->contain_flag(VarFlag::PERSISTENT_DEVICE_VALUE);
  }
  return var->type().has_known_shape();
}

std::span<const std::unique_ptr<OperatorNodeBase>> GraphAccess::nodes(const Graph& graph) {
  return graph.state_->nodes;
}

void GraphAccess::close_scope(Graph& graph, size_t first) {
  Graph::State& state = *graph.state_;
  for (const std::unique_ptr<OperatorNodeBase>& node : nodes(graph).subspan(first)) {
    if (as<Source>(node->op())) continue;
    const std::string identity = identity_of(*node->op()) + node->config().comp_node().to_string();
    const auto known = state.distinct_nodes.find({state.operators.at(identity).get(), node.get()});
    if (known != state.distinct_nodes.end() && known->node == node.get()) state.distinct_nodes.erase(known);
  }
}

size_t& GraphAccess::import_bytes(const Graph& graph) { return graph.state_->import_bytes; }

void GraphAccess::set_locator(Graph& graph, const void* owner, VarLocator locator) {
  const std::lock_guard lock(graph.state_->locator_mutex);
  graph.state_->locator_owner = owner;
  graph.state_->locator = std::move(locator);
}

void GraphAccess::retire_locator(Graph& graph, const void* owner) {
  Graph::State& state = *graph.state_;
  const std::lock_guard lock(state.locator_mutex);
  if (state.locator_owner != owner) return;
  std::vector<std::optional<VarLocation>> kept;
  kept.reserve(state.vars.size());
  for (const std::unique_ptr<VarNode>& var : state.vars) {
    if (std::optional<VarLocation>& location = kept.emplace_back(state.locator(*var))) location->tensor = {};
  }
  set_locator(graph, nullptr, [kept = std::move(kept)](const VarNode& var) {
    return var.id() < kept.size() ? kept[var.id()] : std::nullopt;
  });
}

std::optional<VarLocation> GraphAccess::locate(const VarNode& var) {
  Graph::State& state = *var.owner_graph()->state_;
  const std::lock_guard lock(state.locator_mutex);
  return state.locator ? state.locator(var) : std::nullopt;
}

VarFlag GraphAccess::declared_flags(const VarNode& var) { return var.flags_; }

}  // namespace inlay

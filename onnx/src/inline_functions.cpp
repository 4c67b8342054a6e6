#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>

#include "flat_graph.h"
#include "inlay/core/fail.h"
#include "model_limits.h"

namespace inlay::onnx {
namespace {

/// The graph itself, the body of one call, or a node's body.
struct Scope {
  /// Goes before the names of values: the calls that lead here. Empty outside functions.
  std::string prefix;
  /// Goes before the names of nodes: the calls and the bodies that lead here.
  std::string path;
  /// A node's body also sees the values around the node.
  Scope* outer = nullptr;
  std::unordered_map<std::string_view, ValueId> values;
  /// The call's, then the function's defaults.
  std::vector<FlatNode::BoundAttribute> attributes;
};

const Attribute::Value* resolve(const Attribute::Value& value, const Scope& scope) {
  const auto* reference = std::get_if<Attribute::Reference>(&value);
  if (!reference || scope.prefix.empty()) return &value;
  const auto given = std::ranges::find(scope.attributes, reference->name, &FlatNode::BoundAttribute::name);
  return given == scope.attributes.end() ? nullptr : given->value;
}

constexpr size_t kEntryBytes = 16;

size_t bytes_of(const Node& node) {
  size_t bytes = node.name.size() + kEntryBytes * node.attributes.size();
  for (const std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) bytes += kEntryBytes + name.size();
  }
  return bytes;
}

/// Recurses on the nesting of calls, which is limited.
class Inliner {
 public:
  explicit Inliner(const ModelDescription& model) : model_(model) {
    for (const Function& function : model.functions) {
      if (!functions_.emplace(function.id, &function).second) {
        fail("the function {} is defined twice", function.id.to_string());
      }
    }
  }

  FlatGraph run() && {
    measure(model_.nodes, 0);
    Scope top;
    add_graph(model_, top, graph_);
    return std::move(graph_);
  }

 private:
  struct Size {
    size_t nodes = 0;
    size_t nesting = 0;
    /// Of nodes and values. Each call on the way adds its own name to each of them.
    double names = 0;
    double bytes = 0;

    /// `step` is what the way into the body adds to each name.
    void add(const Size& body, size_t step) {
      nodes += body.nodes;
      nesting = std::max(nesting, body.nesting + 1);
      names += body.names;
      bytes += body.bytes + body.names * static_cast<double>(step);
    }
  };

  const Function* callee(const Node& node) const {
    const auto entry = functions_.find(node.op);
    return entry == functions_.end() ? nullptr : entry->second;
  }

  // A few short functions that each call the next twice would fill any memory, so nodes are counted first.
  Size measure(const std::vector<Node>& nodes, size_t depth) {
    Size size{.nodes = nodes.size()};
    for (const Node& node : nodes) {
      if (depth > 0) {
        size.names += 1 + static_cast<double>(node.outputs.size());
        size.bytes += static_cast<double>(bytes_of(node));
      }
      for (const Attribute& attribute : node.attributes) {
        if (const auto* graph = std::get_if<GraphDescription>(&attribute.value)) {
          size.add(measure(graph->nodes, depth + 1), node.name.size() + attribute.name.size() + 2);
          size.bytes += static_cast<double>(
              kEntryBytes * (graph->inputs.size() + graph->initializers.size() + graph->outputs.size()));
        }
      }
      const Function* function = callee(node);
      if (!function) continue;
      if (depth < kMaxNesting && !sizes_.contains(function))
        sizes_[function] = measure(function->nodes, depth + 1);
      if (depth + sizes_[function].nesting >= kMaxNesting) {
        fail("the function {} calls itself, or calls are nested deeper than the limit of {}",
             function->id.to_string(), kMaxNesting);
      }
      size.add(sizes_[function], node.name.size() + 1);
      size.bytes += static_cast<double>(kEntryBytes * (function->inputs.size() + function->defaults.size()));
    }
    if (size.nodes > kMaxNodes)
      fail("with its functions inlined it has more nodes than the limit of {}", kMaxNodes);
    if (size.bytes > kMaxInlinedBytes)
      fail("its functions, inlined, take more than the limit of {} MiB", kMaxInlinedBytes >> 20);
    return size;
  }

  ValueId value(const std::string& name, Scope& scope) {
    return scope.outer && !scope.values.contains(name) ? value(name, *scope.outer) : own_value(name, scope);
  }

  ValueId own_value(const std::string& name, Scope& scope) {
    if (name.empty()) return kNoValue;
    const auto [entry, is_new] = scope.values.try_emplace(name, graph_.value_names.size());
    if (is_new) graph_.value_names.push_back(scope.prefix + name);
    return entry->second;
  }

  ValueId named_value(const std::string& name, Scope& scope) {
    if (name.empty()) fail("an input, output or initializer has no name");
    return own_value(name, scope);
  }

  void add_graph(const GraphDescription& graph, Scope& scope, FlatBody& flat) {
    flat.source = &graph;
    flat.nodes.reserve(graph.nodes.size());
    scope.values.reserve(graph.nodes.size() + graph.initializers.size());
    for (const Declaration& input : graph.inputs) flat.inputs.push_back(named_value(input.name, scope));
    for (const Initializer& tensor : graph.initializers)
      flat.initializers.push_back(named_value(tensor.name, scope));
    // A body's own names hide the outer ones, wherever in it they are defined.
    for (const Node& node : scope.outer ? graph.nodes : std::span<const Node>()) {
      for (const std::string& name : node.outputs) own_value(name, scope);
    }
    for (const Declaration& output : graph.outputs) {
      if (!scope.outer) named_value(output.name, scope);
      flat.outputs.push_back(value(output.name, scope));
    }
    add_nodes(graph.nodes, scope, flat.nodes);
  }

  void add_body(FlatNode& node, std::string_view attribute, const GraphDescription& graph, Scope& scope) {
    Scope inner{scope.prefix, fmt::format("{}/{}/", node.name, attribute), &scope, {}, scope.attributes};
    const auto is_unnamed = [](const auto& entry) { return entry.name.empty(); };
    if (std::ranges::any_of(graph.inputs, is_unnamed) || std::ranges::any_of(graph.outputs, is_unnamed))
      fail("{}: an input or output of its {} has no name", node.describe(), attribute);
    add_graph(graph, inner, node.bodies.emplace_back(FlatBody{.attribute = attribute}));
  }

  void add_nodes(const std::vector<Node>& nodes, Scope& scope, std::vector<FlatNode>& added) {
    for (const Node& node : nodes) {
      FlatNode flat{.source = &node, .name = scope.path + node.name};
      for (const std::string& name : node.inputs) flat.inputs.push_back(value(name, scope));
      for (const std::string& name : node.outputs) flat.outputs.push_back(value(name, scope));
      for (const Attribute& attribute : node.attributes) {
        const Attribute::Value* const given = resolve(attribute.value, scope);
        if (!given) continue;
        flat.attributes.push_back({attribute.name, given});
        const auto* const graph = std::get_if<GraphDescription>(given);
        if (graph && given != &attribute.value)
          fail<Unsupported>("inlay lacks a graph as a function's attribute, which {} takes", flat.describe());
        if (graph && !callee(node)) add_body(flat, attribute.name, *graph, scope);
      }
      if (const Function* function = callee(node)) {
        add_call(flat, *function, added);
      } else {
        added.push_back(std::move(flat));
      }
    }
  }

  void add_call(const FlatNode& call, const Function& function, std::vector<FlatNode>& added) {
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      fail("{} has more inputs or outputs than its function", call.describe());
    }
    Scope body{.prefix = call.name + "/", .path = call.name + "/", .attributes = call.attributes};
    for (const Attribute& fallback : function.defaults)
      body.attributes.push_back({fallback.name, &fallback.value});
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      body.values[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : kNoValue;
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == kNoValue) continue;
      const auto [entry, is_new] = body.values.emplace(function.outputs[i], call.outputs[i]);
      // The function returns one of its inputs, or one value twice.
      static const Node kIdentity{.op = {.type = "Identity"}, .opset = 1};
      if (!is_new) added.push_back({&kIdentity, call.name, {entry->second}, {call.outputs[i]}});
    }
    add_nodes(function.nodes, body, added);
  }

  const ModelDescription& model_;
  std::map<OperatorId, const Function*> functions_;
  std::unordered_map<const Function*, Size> sizes_;
  FlatGraph graph_;
};

}  // namespace

FlatGraph inline_functions(const ModelDescription& model) { return Inliner(model).run(); }

}  // namespace inlay::onnx

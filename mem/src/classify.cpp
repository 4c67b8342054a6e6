#include "inlay/mem/classify.h"

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/graph_algorithms.h"

namespace inlay::mem {
namespace {

class Classifier {
 public:
  Classifier(const Program& program, const ClassifyOptions& options) : program_(program), options_(options) {
    storage_.bindings.resize(program.values.size());
    storage_.chunks.reserve(program.values.size());
  }

  StorageMap run() && {
    for (const ProgramInput& input : program_.inputs) {
      if (input.state) add_state(input.value, *input.state);
    }
    for (const Node& node : program_.nodes) {
      // An input that has no chunk by now is one that no node makes: a constant.
      for (const ValueId input : program_.needed_inputs(node)) add_chunk(input, true);
      for (const ValueId output : node.outputs) add_chunk(output, as<Source>(node.op) != nullptr);
    }
    mark_callers_memory();
    for (const Node& node : program_.nodes) {
      for (const ValueId output : node.outputs) classify_by_own_facts(output);
      classify_by_operator(node);
    }
    spread_across_views();
    return std::move(storage_);
  }

 private:
  Chunk& chunk_of(ValueId id) { return storage_.chunks[storage_.bindings[id].chunk]; }

  std::optional<size_t> size_of(const Value& value) {
    Dims factors = value.most_shape.empty() ? value.type.shape : value.most_shape;
    factors.emplace_back(value.type.dtype.size());
    try {
      if (all_constant(factors)) return upper_bound(factors);
      // Bounding is a search, and most tensors of a network share a few shapes.
      const auto [entry, is_new] = sizes_.try_emplace(to_string(factors));
      if (is_new) entry->second = upper_bound(factors, options_.bound_method);
      return entry->second;
    } catch (const InvalidArgument& error) {
      fail("'{}': {}", value.name, error.what());
    }
  }

  void add_chunk(ValueId id, bool is_persistent) {
    Binding& binding = storage_.bindings[id];
    if (binding.kind != Binding::Kind::kNone) return;
    const Value& value = program_.values[id];
    binding = {.kind = Binding::Kind::kOwn,
               .chunk = storage_.chunks.size(),
               .region = Region::dense(value.type, value.order),
               .kept = has_any(value.flags, VarFlag::NO_MEM_RECLAIM)};
    storage_.chunks.push_back({.storage = is_persistent ? StorageClass::kPersistent : StorageClass::kStatic,
                               .comp_node = value.comp_node,
                               .value = id,
                               .size = size_of(value),
                               .alignment = value.type.alignment});
  }

  void add_state(ValueId input, const ProgramState& state) {
    const ChunkId chunk = storage_.chunks.size();
    storage_.chunks.push_back({.storage = StorageClass::kState,
                               .comp_node = program_.values[input].comp_node,
                               .value = input,
                               .size = size_of({.type = {state.dtype, state.capacity}})});
    const auto bind = [&](ValueId id, Sharing sharing) {
      storage_.bindings[id] = {sharing, chunk, Region::within(program_.values[id].type, state.capacity)};
    };
    bind(input, Sharing::kOwn);
    for (const auto& [value, sharing] : state.versions) bind(value, sharing);
  }

  void mark_callers_memory() {
    for (const ProgramInput& input : program_.inputs) {
      if (!input.given_up || storage_.bindings[input.value].kind == Binding::Kind::kNone) continue;
      chunk_of(input.value).storage = StorageClass::kCallerInput;
      storage_.bindings[input.value].kept = false;
    }
    for (const Node& node : program_.nodes) {
      if (as_sink(node, SinkOp::Kind::kState)) {
        for (const ValueId id : node.inputs) storage_.bindings[id].kept = true;
      }
      if (!as_sink(node, SinkOp::Kind::kCallerBuffer)) continue;
      const ValueId output = node.inputs[0];
      storage_.bindings[output].kept = true;
      if (!program_.values[output].type.has_known_shape()) continue;
      chunk_of(output).storage = StorageClass::kCallerOutput;
      chunk_of(output).bound_output = output;
    }
  }

  void make_dynamic(ValueId id, std::string reason, bool forced) {
    if (chunk_of(id).storage != StorageClass::kStatic) return;
    if (forced && has_any(program_.values[id].flags, VarFlag::DISALLOW_RT_FORCE_DYNAMIC_MEM_ALLOC)) return;
    chunk_of(id).storage = StorageClass::kDynamic;
    storage_.bindings[id].dynamic_reason = std::move(reason);
    storage_.bindings[id].forced_dynamic = forced;
  }

  void classify_by_own_facts(ValueId id) {
    const Value& value = program_.values[id];
    if (!value.type.has_known_shape()) make_dynamic(id, "its shape depends on data", false);
    if (!chunk_of(id).size) make_dynamic(id, "its shape has a dim without a bound", false);
    if (has_any(value.flags, VarFlag::NO_SYS_MEM_ALLOC))
      make_dynamic(id, "its operator supplies the memory", false);
    if (has_any(value.flags, VarFlag::NO_SYS_STATIC_MEM_ALLOC | VarFlag::PERSISTENT_DEVICE_VALUE))
      make_dynamic(id, "it is flagged so", false);
    if (options_.all_dynamic) make_dynamic(id, "force_dynamic_alloc is set", true);
  }

  void classify_by_operator(const Node& node) {
    const std::vector<ValueId> inputs = program_.needed_inputs(node);
    if (const std::optional<View> view = program_.forwarding(node).view) {
      // Bytes that are read as wider elements must lie where such elements may.
      if (std::holds_alternative<BytesView>(*view)) {
        size_t& alignment = chunk_of(node.inputs[0]).alignment;
        alignment = std::max(alignment, program_.values[node.outputs[0]].type.dtype.size());
      }
      if (program_.is_late(node)) make_dynamic(node.outputs[0], "only the run can tell what it views", false);
      view_edges_.emplace_back(node.inputs[0], node.outputs[0]);
    }
    if (node.op->traits().retains_arguments) {
      for (const std::vector<ValueId>* arguments : {&inputs, &node.outputs}) {
        for (const ValueId id : *arguments)
          make_dynamic(id, fmt::format("'{}' may retain it", node.name), false);
      }
      for (const ValueId id : inputs) storage_.bindings[id].kept |= !storage_.is_dynamic(id);
    }
    if (options_.outputs_dynamic && as_sink(node, SinkOp::Kind::kCallback)) {
      make_dynamic(inputs[0], "force_output_dynamic_alloc is set", true);
      storage_.bindings[inputs[0]].kept = true;
    }
    const auto* copy = as<CopyOp>(node.op);
    if (options_.static_across_comp_nodes || (copy && copy->param().inserted)) return;
    for (const ValueId id : inputs) {
      if (program_.values[id].comp_node == node.comp_node) continue;
      make_dynamic(id, fmt::format("'{}' reads it from {}", node.name, node.comp_node.to_string()), true);
    }
  }

  void spread_across_views() {
    const auto is_graphs_own = [&](ValueId id) {
      return chunk_of(id).storage == StorageClass::kStatic || storage_.is_dynamic(id);
    };
    std::erase_if(view_edges_, [&](const Edge& edge) {
      return !is_graphs_own(edge.first) || !is_graphs_own(edge.second);
    });
    const std::vector<size_t> family = connected_components(program_.values.size(), view_edges_);
    std::vector<std::optional<ValueId>> dynamic_member(family.size());
    for (const Chunk& chunk : storage_.chunks) {
      std::optional<ValueId>& member = dynamic_member[family[*chunk.value]];
      if (chunk.storage == StorageClass::kDynamic && !member) member = chunk.value;
    }
    for (const Chunk& chunk : storage_.chunks) {
      const std::optional<ValueId> cause = dynamic_member[family[*chunk.value]];
      if (!cause) continue;
      make_dynamic(*chunk.value,
                   fmt::format("it shares its bytes with '{}': {}", program_.values[*cause].name,
                               storage_.bindings[*cause].dynamic_reason),
                   true);
    }
  }

  const Program& program_;
  const ClassifyOptions& options_;
  StorageMap storage_;
  std::vector<Edge> view_edges_;
  std::map<std::string, std::optional<size_t>> sizes_;
};

}  // namespace

StorageMap classify_storage(const Program& program, const ClassifyOptions& options) {
  return Classifier(program, options).run();
}

}  // namespace inlay::mem

#include "inlay/mem/relaxed_model.h"

#include <algorithm>

#include "inlay/mem/bound_cache.h"

namespace inlay::mem {
namespace {

/// Gives each value a chunk of its own, whose `ChunkId` is the `ValueId`.
StorageMap separate_values(const Program& program, const StorageMap& planned, BoundMethod bound_method) {
  BoundCache bounds(bound_method);
  StorageMap storage{std::vector<Binding>(program.values.size()), std::vector<Chunk>(program.values.size())};
  for (ValueId id = 0; id < program.values.size(); ++id) {
    const Value& value = program.values[id];
    Binding& binding = storage.bindings[id];
    Chunk& chunk = storage.chunks[id];
    binding.chunk = id;
    chunk = {.storage = StorageClass::kDynamic, .comp_node = value.comp_node, .value = id};
    if (planned.bindings[id].kind == Binding::Kind::kNone || planned.is_dynamic(id)) continue;
    binding.kind = Binding::Kind::kOwn;
    binding.region = Region::dense(value.type, value.order);
    binding.kept = planned.bindings[id].kept;
    chunk.storage = planned.chunk_of(id).storage;
    chunk.size = static_cast<size_t>(bounds.of(value.type.shape)) * value.type.dtype.size();
  }
  return storage;
}

/// Grants the node's view if strides can express it, whatever the view's readers accept.
void assume_view(const Program& program, StorageMap& storage, const Node& node, const View& view) {
  if (!node.kernel || storage.is_dynamic(node.inputs[0]) || storage.is_dynamic(node.outputs[0])) return;
  const Binding& input = storage.bindings[node.inputs[0]];
  std::optional<Region> region = apply_view(input.region, view, program.values[node.outputs[0]].type);
  if (!region) return;
  Binding& output = storage.bindings[node.outputs[0]];
  output.kind = Binding::Kind::kView;
  output.chunk = input.chunk;
  output.region = std::move(*region);
}

/// Counts all inputs of a concat as its parts, and every overwrite of equal size as possible.
void assume_reuse(RelaxedModel& relaxed, size_t index, const Node& node, const Forwarding& offers) {
  LiveModel::Access& access = relaxed.model.nodes[index];
  if (offers.concat_axis) {
    for (const ValueId input : node.inputs) access.part_bytes += relaxed.model.own_bytes(input);
  }
  for (const MayOverwrite& offer : offers.overwrites) {
    const ValueId input = node.inputs[offer.input];
    const size_t bytes = relaxed.tensor_bytes[input];
    if (bytes != relaxed.tensor_bytes[node.outputs[offer.output]]) continue;
    const LiveModel::Overwrite overwrite{input, std::min(bytes, relaxed.model.chunk_bytes(input))};
    access.overwrites.insert(std::ranges::upper_bound(access.overwrites, overwrite.saved_bytes,
                                                      std::greater(), &LiveModel::Overwrite::saved_bytes),
                             overwrite);
  }
}

}  // namespace

RelaxedModel relax(const Program& program, const StorageMap& planned, BoundMethod bound_method) {
  StorageMap storage = separate_values(program, planned, bound_method);
  std::vector<Forwarding> offers;
  offers.reserve(program.nodes.size());
  for (const Node& node : program.nodes) {
    const std::optional<View>& view = offers.emplace_back(program.forwarding(node)).view;
    if (view) assume_view(program, storage, node, *view);
  }
  RelaxedModel relaxed{model_live_bytes(program, storage, {.bound_method = bound_method, .padded = false})};
  relaxed.regions.reserve(program.values.size());
  for (ValueId id = 0; id < program.values.size(); ++id) {
    relaxed.tensor_bytes.push_back(storage.chunks[id].size.value_or(0));
    relaxed.regions.push_back(std::move(storage.bindings[id].region));
  }
  for (size_t index = 0; index < program.nodes.size(); ++index)
    assume_reuse(relaxed, index, program.nodes[index], offers[index]);
  return relaxed;
}

}  // namespace inlay::mem

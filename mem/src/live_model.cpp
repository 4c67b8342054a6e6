#include "inlay/mem/live_model.h"

#include <algorithm>

#include "inlay/mem/forwarding.h"

namespace inlay::mem {

void LiveModel::Access::replace(ValueId value, ValueId replacement) {
  std::ranges::replace(reads, value, replacement);
  std::ranges::replace(writes, value, replacement);
  for (Overwrite& overwrite : overwrites) {
    if (overwrite.input == value) overwrite.input = replacement;
  }
}

std::vector<bool> LiveModel::kept_chunks() const {
  std::vector<bool> kept(chunks.size());
  for (const Tensor& tensor : tensors) {
    if (tensor.kept) kept[tensor.chunk] = true;
  }
  return kept;
}

ValueId LiveModel::add_copy_of(ValueId original) {
  Tensor copy = tensors[original];
  if (!copy.is_view) {
    chunks.push_back(chunks[copy.chunk]);
    copy.chunk = chunks.size() - 1;
  }
  tensors.push_back(copy);
  return tensors.size() - 1;
}

void LiveModel::follow_views() {
  for (const Access& access : nodes) {
    if (access.is_view) tensors[access.writes[0]].chunk = tensors[access.reads[0]].chunk;
  }
}

LiveModel model_accesses(const Program& program, const StorageMap& storage) {
  LiveModel model;
  model.tensors.reserve(storage.bindings.size());
  for (const Binding& binding : storage.bindings)
    model.tensors.push_back({binding.chunk, binding.kept, binding.kind == Binding::Kind::kView});
  model.chunks.reserve(storage.chunks.size());
  for (const Chunk& chunk : storage.chunks) model.chunks.push_back({chunk.comp_node, is_in_arena(chunk)});
  model.nodes.reserve(program.nodes.size());
  for (const Node& node : program.nodes) {
    model.nodes.push_back({.reads = program.needed_inputs(node),
                           .writes = node.outputs,
                           .comp_node = node.comp_node,
                           .is_view = !node.outputs.empty() && model.tensors[node.outputs[0]].is_view});
  }
  return model;
}

LiveModel model_live_bytes(const Program& program, const StorageMap& storage, const SizeRules& rules) {
  LiveModel model = model_accesses(program, storage);
  for (ChunkId id = 0; id < model.chunks.size(); ++id)
    model.chunks[id].bytes = footprint(storage.chunks[id], rules);
  for (size_t index = 0; index < model.nodes.size(); ++index) {
    if (model.nodes[index].is_view) continue;
    if (const std::optional<Chunk> scratch = scratch_of(program.nodes[index], rules))
      model.nodes[index].scratch_bytes = footprint(*scratch, rules);
  }
  return model;
}

void add_possible_overwrites(LiveModel& model, const Program& program, const StorageMap& storage) {
  for (size_t index = 0; index < model.nodes.size(); ++index) {
    LiveModel::Access& access = model.nodes[index];
    for (const auto& [output, input] : possible_overwrites(program, storage, program.nodes[index])) {
      const size_t bytes = model.chunks[output].bytes;
      // Writing over a part of a larger chunk keeps the whole chunk alive, which may save nothing.
      if (bytes != model.chunks[input].bytes) continue;
      const auto read =
          std::ranges::find(access.reads, input, [&](ValueId id) { return model.tensors[id].chunk; });
      access.overwrites.push_back({*read, bytes});
    }
  }
}

}  // namespace inlay::mem

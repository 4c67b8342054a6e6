#include "sharing.h"

namespace inlay::mem {

bool fills_chunk(const Program& program, const Region& region, const Chunk& chunk) {
  const VarType& whole = program.values[*chunk.value].type;
  return region.offset == 0 && chunk.alignment == 1 && region.dtype == whole.dtype &&
         product(region.shape) == product(whole.shape);
}

StorageMap without_unused_chunks(StorageMap storage) {
  std::vector<bool> used(storage.chunks.size());
  for (const Binding& binding : storage.bindings) {
    if (binding.kind != Binding::Kind::kNone) used[binding.chunk] = true;
  }
  std::vector<ChunkId> renumbered(used.size());
  ChunkId count = 0;
  for (ChunkId id = 0; id < used.size(); ++id) {
    if (!used[id]) continue;
    storage.chunks[count] = storage.chunks[id];
    renumbered[id] = count++;
  }
  storage.chunks.resize(count);
  for (Binding& binding : storage.bindings) {
    if (binding.kind != Binding::Kind::kNone) binding.chunk = renumbered[binding.chunk];
  }
  return storage;
}

}  // namespace inlay::mem

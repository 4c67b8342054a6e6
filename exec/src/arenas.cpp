#include "arenas.h"

#include <algorithm>

#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

bool is_aligned(const TensorStorage& block, const Arena& arena) {
  return reinterpret_cast<uintptr_t>(block.data.get()) % arena.alignment == 0;
}

void check_callers_block(const TensorStorage& block, const Arena& arena) {
  if (block.size < arena.bytes) {
    throw NotEnoughMemory(fmt::format("the arena of {} needs {} bytes, but the block has {}",
                                      arena.comp_node.to_string(), arena.bytes, block.size),
                          arena.bytes);
  }
  if (arena.bytes > 0 && !is_aligned(block, arena)) {
    fail("the address of the arena of {} must be a multiple of {}", arena.comp_node.to_string(),
         arena.alignment);
  }
}

}  // namespace

void Arenas::adopt(CompNode comp_node, void* block, size_t bytes, const Schedule* schedule) {
  if (!comp_node.valid()) fail("an arena needs a valid comp node");
  const TensorStorage storage = TensorStorage::borrow(block, bytes);
  if (schedule) {
    const auto arena = std::ranges::find(schedule->arenas, comp_node, &Arena::comp_node);
    if (arena == schedule->arenas.end()) fail("the plan has no arena on {}", comp_node.to_string());
    check_callers_block(storage, *arena);
  }
  allocations_[comp_node] = {storage, true};
}

void Arenas::release() {
  std::erase_if(allocations_, [](const auto& entry) { return !entry.second.is_callers; });
}

size_t Arenas::excess_bytes(const Schedule& schedule, CompNode device) const {
  size_t bytes = 0;
  for (const auto& [comp_node, held] : allocations_) {
    if (device.valid() && !share_memory(comp_node, device)) continue;
    const auto arena = std::ranges::find(schedule.arenas, comp_node, &Arena::comp_node);
    const size_t needed = arena == schedule.arenas.end() ? 0 : arena->bytes;
    if (!held.is_callers) bytes += held.storage.size - std::min(held.storage.size, needed);
  }
  return bytes;
}

void Arenas::reserve(const Schedule& schedule) {
  for (const Arena& arena : schedule.arenas) {
    Allocation& held = allocations_[arena.comp_node];
    if (held.is_callers) {
      check_callers_block(held.storage, arena);
    } else if (held.storage.size < arena.bytes || !is_aligned(held.storage, arena)) {
      held.storage = {};  // First, so that two blocks are never held at once.
      held.storage = TensorStorage::allocate(arena.comp_node, arena.bytes, arena.alignment);
    }
  }
}

}  // namespace inlay::exec

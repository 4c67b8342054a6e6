#include "plan_cache.h"

#include <algorithm>
#include <set>

namespace inlay {

std::shared_ptr<exec::LoadedPlan> PlanCache::find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find(entries_, key, &Entry::key);
  if (known == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, known);
  return use_first();
}

std::shared_ptr<exec::LoadedPlan> PlanCache::add(const Key& key, exec::CompiledPlan plan) {
  const std::lock_guard lock(mutex_);
  entries_.push_front({key, std::make_shared<const exec::CompiledPlan>(std::move(plan))});
  return use_first();
}

std::shared_ptr<exec::LoadedPlan> PlanCache::use_first() {
  Entry& first = entries_.front();
  const exec::Residency& residency = first.compiled->plan.residency;
  size_t room = residency.limit ? residency.cache_bytes : SIZE_MAX;
  auto end = std::next(entries_.begin());
  for (size_t count = 1; end != entries_.end() && count < capacity_; ++count, ++end) {
    const size_t bytes = end->compiled->plan.residency.table_bytes;
    if (bytes > room) break;
    room -= bytes;
  }
  entries_.erase(end, entries_.end());

  std::shared_ptr<exec::LoadedPlan> loaded = first.loaded.lock();
  if (!loaded) first.loaded = loaded = std::make_shared<exec::LoadedPlan>(first.compiled);
  if (residency.is_tight()) {
    for (Entry& entry : entries_) entry.kept.reset();
  } else {
    first.kept = loaded;
  }
  return loaded;
}

size_t PlanCache::bytes_besides(const exec::LoadedPlan& plan) const {
  const std::lock_guard lock(mutex_);
  std::set<std::pair<uint64_t, std::string>> counted;
  const auto count_new_weights = [&](const exec::Plan& some) {
    size_t bytes = 0;
    for (ChunkId id = 0; id < some.schedule.chunks.size(); ++id) {
      const std::optional<exec::WeightId> weight = some.weight_in(id);
      if (!weight || some.residency.streams(id)) continue;
      const std::optional<Packing>& packing = some.schedule.weights[*weight].packing;
      if (counted.emplace(some.sources[*weight].elements->id(), packing ? packing->to_string() : "").second)
        bytes += some.schedule.chunks[id].size.value_or(0);
    }
    return bytes;
  };
  size_t bytes = 0;
  for (const Entry& entry : entries_) {
    if (&entry.compiled->plan == &plan.plan()) continue;
    bytes += entry.compiled->plan.residency.table_bytes;
    if (!entry.kept || !entry.kept->is_loaded()) continue;
    if (counted.empty()) count_new_weights(plan.plan());
    bytes += count_new_weights(entry.compiled->plan);
  }
  return bytes;
}

}  // namespace inlay

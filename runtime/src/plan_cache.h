#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "inlay/exec/loaded_plan.h"

namespace inlay {

/// The plans for the shapes that an executable has seen last. Under a memory limit it keeps no kernels or
/// weights, and only so many plans as the limit has room for. Any thread may use it.
class PlanCache {
 public:
  using Key = std::vector<int64_t>;

  explicit PlanCache(size_t capacity) : capacity_(std::max<size_t>(capacity, 1)) {}

  /// Null if there is none.
  std::shared_ptr<exec::LoadedPlan> find(const Key& key);
  std::shared_ptr<exec::LoadedPlan> add(const Key& key, exec::CompiledPlan plan);
  /// What the other plans hold: their tables, and the weights that they do not share with this one.
  size_t bytes_besides(const exec::LoadedPlan& plan) const;

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const exec::CompiledPlan> compiled;
    std::weak_ptr<exec::LoadedPlan> loaded;
    /// Null under a limit.
    std::shared_ptr<exec::LoadedPlan> kept;
  };

  /// Drops the plans that have no room beside the first, and gives that one.
  std::shared_ptr<exec::LoadedPlan> use_first();

  size_t capacity_;
  mutable std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry> entries_;
};

}  // namespace inlay

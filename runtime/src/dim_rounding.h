#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "inlay/plan/make_plan.h"

namespace inlay {

/// Does what `GraphOptions::round_up_dims` asks for. In a plan's key, a dim with the bound `b` stands as
/// `-b`. The plan for a shape depends only on the first shape, so equal inputs always give equal results. Any
/// thread may use it.
class DimRounding {
 public:
  using Key = std::vector<int64_t>;

  /// `dims` are `InputShapes::free_dims`, or none to leave all keys as they are.
  explicit DimRounding(std::vector<std::string> dims) : dims_(std::move(dims)) {}

  void round(Key& key);
  static bool is_rounded(const Key& key);
  /// Gives the key's rounded dims their ranges.
  void widen(const Key& key, const GraphOptions& options, plan::ShapeChoice& choice) const;
  /// From now on, keys that would become this one stay as they are.
  void refuse(const Key& key);

 private:
  std::vector<std::string> dims_;
  std::mutex mutex_;
  Key first_;
  Key rounded_;
  std::deque<Key> refused_;
};

}  // namespace inlay

#pragma once

#include <map>

#include "inlay/core/tensor.h"
#include "inlay/exec/schedule.h"

namespace inlay::exec {

/// One executable's block of memory on each comp node: its own, or the caller's.
class Arenas {
 public:
  /// Uses the caller's block from now on. If `schedule` is given, the block must suit it.
  void adopt(CompNode comp_node, void* block, size_t bytes, const Schedule* schedule);
  /// Makes every block large enough. One that is so already stays where it is.
  void reserve(const Schedule& schedule);
  /// Frees the blocks that are not the caller's.
  void release();
  /// By how much the blocks that are not the caller's exceed what the schedule needs: all of them, or those
  /// on `device`.
  size_t excess_bytes(const Schedule& schedule, CompNode device = {}) const;

  const TensorStorage& block(CompNode comp_node) const { return allocations_.at(comp_node).storage; }

 private:
  struct Allocation {
    TensorStorage storage;
    bool is_callers = false;
  };

  std::map<CompNode, Allocation> allocations_;
};

}  // namespace inlay::exec

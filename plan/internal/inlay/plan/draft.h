#pragma once

#include <memory>
#include <vector>

#include "inlay/core/kernel.h"
#include "inlay/core/program.h"
#include "inlay/exec/plan.h"
#include "inlay/mem/storage.h"

namespace inlay::plan {

/// What running one node takes.
struct DraftStep {
  /// Null for inputs, outputs, granted views and late steps.
  std::shared_ptr<Kernel> kernel;
  /// Its types and its kernel are worked out when it runs.
  bool is_late = false;
  /// Scratch; a chunk without a bound is dynamic.
  std::optional<mem::ChunkId> workspace;
  /// Earlier steps of other queues, which must have finished.
  std::vector<size_t> waits;
};

/// The planner's own form of a plan, which `lower` turns into a schedule.
struct Draft {
  /// Its nodes are the sequence. Constants have no node: they are the values that nobody makes.
  Program program;
  /// One for each node.
  std::vector<DraftStep> steps;
  mem::StorageMap storage;
  /// By comp node name.
  std::vector<exec::Arena> arenas;
  int threads = 1;
  exec::PlanFigures figures;
};

}  // namespace inlay::plan

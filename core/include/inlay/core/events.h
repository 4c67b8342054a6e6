#pragma once

#include <cstddef>
#include <optional>

#include "inlay/core/comp_node.h"

namespace inlay {

class AsyncExecutable;
class DimValues;
class Graph;
class OperatorNodeBase;

namespace event {

/// One for each comp node of a new plan, before its arena is allocated. A closing event follows, with an
/// invalid `comp_node` and a null `need_realloc`.
struct StaticMemAlloc {
  /// Set it to reject the plan: shapes are then read again and another round follows.
  bool* need_realloc;
  CompNode comp_node;
  /// The arena's size. Persistent and dynamic memory and the caller's buffers are not in it.
  size_t alloc_size;
};

/// Follows the closing `StaticMemAlloc` of a plan that no receiver has rejected.
struct ProcessMemory {
  /// As in `PlanSummary::Process`.
  std::optional<size_t> process_bytes;
  size_t resident_weight_bytes;
  size_t streamed_weight_bytes;
  std::optional<size_t> device_bytes;
};

struct OprInserted {
  /// True if an equal operator was there already; `opr` is then that one.
  bool is_dedup;
  OperatorNodeBase* opr;
};

struct ExecutableEvent {
  Graph* graph;
  AsyncExecutable* exec;
};
/// Once for each compile.
struct CompSeqOrderDetermined : ExecutableEvent {};
struct CompSeqExecBeforeStart : ExecutableEvent {};
/// When a run has been waited for.
struct CompSeqExecFinished : ExecutableEvent {};
/// In place of `CompSeqExecFinished`.
struct CompSeqExecError : ExecutableEvent {};

struct StepEvent {
  /// For fused operators, the last of them; for a copy that the compiler inserted, the value's producer.
  OperatorNodeBase* opr;
  CompNode comp_node;
};
/// Around the queueing of an operator, on the thread that started the run.
struct OprExecStart : StepEvent {};
struct OprExecFinished : StepEvent {};

struct KernelEvent : StepEvent {
  /// An index into `PlanSummary::steps`.
  size_t step;
  /// The symbols' values in this run.
  const DimValues* dims;
};
/// Around a kernel, on the thread that runs it.
struct BeforeKernel : KernelEvent {};
struct AfterKernel : KernelEvent {};

}  // namespace event
}  // namespace inlay

#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

#include "inlay/opr/symbol_var.h"
#include "inlay/plan/summary.h"

namespace inlay {

/// A compiled graph with its arenas and bindings. Use one from one thread at a time; `fork` makes more.
class AsyncExecutable {
 public:
  /// Waits for a run in progress, and drops its error.
  ~AsyncExecutable();

  /// Waits for the previous run, checks the inputs, plans again if their shapes call for it, and queues a
  /// run. Every callback has been called when it returns, but kernels may still be running.
  AsyncExecutable& execute();
  /// Blocks until the run is over, and rethrows its error. The executable stays usable after any error.
  AsyncExecutable& wait();
  /// A whole run, on the calling thread if all its comp nodes are CPU nodes.
  AsyncExecutable& run();
  /// Has a run that is in progress end with `Cancelled` before its next step. Any thread may call it.
  void cancel();

  /// Another executable that shares this one's plans, weights and callbacks, but has its own arenas and
  /// bindings. The two may run at the same time.
  std::unique_ptr<AsyncExecutable> fork() const;

  /// Each arena's size for the inputs' present shapes. A new plan is reported through `StaticMemAlloc`,
  /// but no arena is allocated and no weight is read.
  std::map<CompNode, size_t> update_static_alloc_plan_and_get_size();
  /// The same, for all comp nodes together.
  size_t arena_bytes();
  /// The same, in full.
  PlanSummary summary();
  /// How many plans this executable and its forks have made.
  size_t plan_count() const;

  /// Uses a block of the caller's as that comp node's arena from now on. One that is misaligned is refused,
  /// and so is one that is too small for the plan, now or later, with `NotEnoughMemory`. Executables
  /// may take turns in one block.
  void set_arena(CompNode comp_node, void* block, size_t bytes);

  /// Has later runs read `tensor` for this input. It is not copied unless it is strided or its var is on
  /// an accelerator. An input that the outputs do not need is ignored.
  void bind_input(SymbolVar input, const HostTensorND& tensor);
  /// Has later runs write one of `CallerBuffers::outputs` at the start of `buffer`, which must be
  /// contiguous, of the output's dtype, and at least as large.
  void bind_output(SymbolVar output, const HostTensorND& buffer);
  /// The shape that such an output has for the present inputs. Absent if it depends on data; that output
  /// needs no buffer, and gets an allocation of its own in each run.
  std::optional<TensorShape> output_shape(SymbolVar output);
  /// Waits, then gives such an output of the last run, with its actual shape.
  HostTensorND output(SymbolVar output);

 private:
  friend class ComputingGraph;
  class Impl;
  AsyncExecutable();

  std::unique_ptr<Impl> impl_;
};

}  // namespace inlay

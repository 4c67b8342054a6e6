#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "inlay/core/comp_node.h"
#include "inlay/core/dim.h"

namespace inlay {

/// Allocations with and without planning, before alignment. Inputs and constants are not counted.
struct MemoryEstimate {
  struct Allocations {
    size_t count = 0;
    size_t bytes = 0;
  };

  /// One for each result of a kernel and for each scratch.
  Allocations unplanned;
  /// The storages, and the results of a known size that lie outside the arenas.
  Allocations planned;
  /// Allocations without a known size, which are in neither figure.
  size_t unknown_count = 0;
  /// The size of each set of chunks that interval colouring lets share one block.
  std::vector<size_t> storages;

  /// Planned as a percentage of unplanned bytes. Absent when there are none of the latter.
  std::optional<double> percentage() const;
};

/// A plan as plain data. Sizes are in bytes, and are upper bounds where dims have bounds.
struct PlanSummary {
  struct Var {
    enum class Kind {
      /// The chunk was made for it.
      kOwn,
      kView,
      /// It is written over an input.
      kInPlace,
      /// It is written into its part of a concat's result.
      kPart,
      kScratch,
      /// Its step is a loop, which holds only some of its rows at a time.
      kRows,
    };

    std::string name;
    /// As in "float32 (batch, 3)".
    std::string type;
    /// The step that makes it.
    size_t step = 0;
    /// Why it is neither a view nor in place although its operator asked; otherwise empty.
    std::string refusal;
    Kind kind = Kind::kOwn;
    /// The steps that read it, in order.
    std::vector<size_t> readers;
    /// `type` with each dim that has a bound at that bound, as in "float32 (8, 3)". Empty if that is `type`.
    std::string type_at_bounds;
  };

  /// A range of an arena.
  struct Chunk {
    /// The var that it was made for, then its views and what overwrites them. Scratch has one, too.
    std::vector<Var> vars;
    size_t offset = 0;
    /// Without alignment and padding.
    size_t size = 0;
    /// Alive during the steps [first_step, end_step).
    size_t first_step = 0;
    size_t end_step = 0;
  };

  struct Arena {
    CompNode comp_node;
    size_t bytes = 0;
    /// What the arena's address must be a multiple of.
    size_t alignment = 0;
    /// The peak of live bytes, with alignment, and the first step that has it.
    size_t lower_bound_bytes = 0;
    size_t peak_step = 0;
    std::vector<Chunk> chunks;
  };

  struct Step {
    std::string name;
    /// The operator's kind, such as "conv".
    std::string op;
    CompNode comp_node;
    /// Of a convolution, a matrix product or attention, with two for a multiply-add; otherwise 0.
    Dim flops;
    /// Of its inputs and outputs together. Both figures are unknown where a shape depends on data.
    Dim bytes;
    /// The names of the steps that a "loop" runs piece by piece, or of those in an "if", a "while" or a
    /// "rest".
    std::vector<std::string> body;
  };

  /// A tensor that is allocated during the run. Its views are not listed again.
  struct DynamicTensor {
    Var var;
    std::string reason;
  };

  /// A plan that a budget can choose.
  struct TradeOff {
    size_t arena_bytes = 0;
    /// Estimated, over the time of the plan without a budget.
    double relative_time = 1;
    size_t loops = 0;
    /// How many operators run a second time.
    size_t recomputed = 0;
  };

  /// What the whole process holds with a plan.
  struct Process {
    /// Its peak resident size at most. Absent if a tensor has no bound, and with an OpenCL device.
    std::optional<size_t> bytes;

    /// A fixed allowance for inlay's code and libraries, and `LoadOptions::reserved_bytes`.
    size_t code_bytes = 0;
    /// The graph with the constants that it holds, the plan, the threads' stacks, and what planning and the
    /// reading of weights need.
    size_t bookkeeping_bytes = 0;
    size_t arena_bytes = 0;
    /// Through which weights stream.
    size_t window_bytes = 0;
    /// The peak of those tensors outside the arenas that have a bound.
    size_t dynamic_bytes = 0;
    /// What planning takes at its peak, or the loading of a saved plan. That is over before the arenas and
    /// the weights take their memory, so only the larger of the two counts.
    size_t starting_bytes = 0;

    /// These three make up `weight_bytes`: weights that stay in memory, those that each run reads again, and
    /// tables of which it reads only the rows that it looks up.
    size_t resident_weight_bytes = 0;
    size_t streamed_weight_bytes = 0;
    size_t looked_up_weight_bytes = 0;

    /// Estimated, over the time of the plan without a limit or a budget.
    double relative_time = 1;

    /// The OpenCL device with the most weights, if the plan has any. The window and `dynamic_bytes` are then
    /// that device's.
    CompNode device;
    /// All that inlay allocates there. Absent without a device, or if a tensor there has no bound.
    std::optional<size_t> device_bytes;
  };

  /// A step that computes on the host, in a plan that has other devices.
  struct HostStep {
    size_t step = 0;
    /// The copies that bring its inputs and take its results, and their bytes as far as they are known.
    size_t copies = 0;
    size_t copied_bytes = 0;
  };

  /// One for each comp node that holds a var, by name.
  std::vector<Arena> arenas;
  std::vector<Step> steps;
  std::vector<DynamicTensor> dynamic_tensors;

  /// These three are of all arenas together.
  size_t arena_bytes = 0;
  size_t lower_bound_bytes = 0;
  /// What the arenas would take with `enable_mem_reuse_alloc` off.
  size_t no_reuse_bytes = 0;
  /// Constants and shared device tensors.
  size_t weight_bytes = 0;
  /// Inputs, and outputs in the caller's buffers, as far as their sizes are known.
  size_t io_bytes = 0;
  MemoryEstimate estimate;
  /// This plan's, and with `GraphOptions::sweep` all that no other beats in both size and time, largest
  /// first.
  TradeOff trade_off;
  std::vector<TradeOff> sweep;
  /// How long planning took. Weights are read and packed later.
  double plan_ms = 0;
  Process process;
  /// With `GraphOptions::sweep`, what some memory limits give, from the fastest plan to the smallest.
  std::vector<Process> memory_sweep;
  /// A session's state at its capacity. It is in neither the arenas nor `io_bytes`.
  size_t state_bytes = 0;
  std::vector<HostStep> host_steps;
};

}  // namespace inlay

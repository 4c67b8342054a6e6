#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "inlay/core/comp_node.h"
#include "inlay/core/dim.h"

namespace inlay {

/// How chunks get their offsets.
enum class Allocator {
  /// The packer of `inlay/mem/pack.h`.
  kBest,
  /// Chunks with disjoint lifetimes share storages, which are laid end to end.
  kIntervalColouring,
};

/// What the float weights of products and the tables of gathers become.
enum class WeightEncoding {
  kAsGiven,
  kFloat16,
  /// With a scale for each output channel, or row of a table.
  kInt8,
  /// With a scale for each 32 weights.
  kInt4,
};

/// A compile takes a copy. No option about reuse or order changes a result by a single bit; fusion, a budget
/// and `lean` may change rounding.
struct GraphOptions {
  struct SeqOpt {
    /// False refuses views and in-place results alike. Dead memory is still reused.
    bool enable_mem_plan_opt = true;
    /// False gives each chunk its own range: no reuse and nothing in place. Views remain.
    bool enable_mem_reuse_alloc = true;
    /// False refuses in-place results only.
    bool enable_inplace = true;
    /// False keeps the order in which the operators were inserted, as far as priorities allow.
    bool enable_reorder = true;
    /// False has every concat copy its inputs, rather than their producers write into its result.
    bool enable_concat_in_place = true;
    /// The steps that the search for the order with the least peak may take, of a few nanoseconds each.
    /// With 0, the better of depth first and insertion order is used.
    int64_t order_effort = 20'000'000;
  } seq_opt;

  /// False keeps each operator a step of its own.
  bool enable_fusion = true;
  /// Single kinds of fusion, each of which can be turned off alone.
  struct Fusion {
    /// Attention as one step, which never holds the score matrix.
    bool attention = true;
    /// Elementwise maths in front of a convolution, done as the convolution reads its input.
    bool prologues = true;
    /// Padding as part of the convolution or pool that reads it.
    bool padding = true;
    /// A wide hidden layer between two matrix products, made and used a part of its features at a time.
    bool hidden_layers = true;
  } fusion;
  /// As in MegEngine, 0 turns fusion off too.
  int graph_opt_level = 2;

  /// Take the fastest plan whose arenas together fit this many bytes, computing parts of the graph piece by
  /// piece or twice. If there is none, planning throws `NotEnoughMemory` with the least size that will do.
  std::optional<size_t> memory_budget;
  /// Take the smallest such plan that costs little time. If that one misses the budget, the budget decides.
  bool lean = false;
  /// List the plans that these two choose from in `PlanSummary::sweep`.
  bool sweep = false;

  /// Report and allocate the arenas inside `compile`, rather than in the first run.
  bool allocate_static_mem_after_graph_compile = false;
  /// Every var that is neither persistent nor in a buffer of the caller's is allocated during the run.
  bool force_dynamic_alloc = false;
  /// Each output gets an allocation of its own, which lasts until the next run.
  bool force_output_dynamic_alloc = false;

  Allocator allocator = Allocator::kBest;
  /// Of chunks in an arena, in place of the comp node's. A power of two.
  std::optional<size_t> alignment;

  /// Symbols of the inputs' shapes that have this one value.
  std::map<std::string, int64_t> fixed_dims;
  /// Symbols that have any value up to this one, all served by one plan. See also `min_dims`.
  std::map<std::string, int64_t> max_dims;
  BoundMethod bound_method = BoundMethod::kTight;
  /// How many plans an executable remembers for shapes that it has seen.
  size_t plan_cache_size = 8;

  /// For vars that nothing places. Invalid means cpu0.
  CompNode default_comp_node;
  /// Where two placements meet, insert a copy instead of reporting a conflict.
  bool insert_copies = false;
  /// Keep vars that another comp node reads in the arena, rather than making them dynamic.
  bool static_across_comp_nodes = false;

  /// Threads inside one kernel. 0 means as many as the process's cores, its container's CPU quota and
  /// `tbb::global_control` allow.
  int threads = 0;
  /// For hunting faults: fill the arenas with junk before a run, and each chunk when it dies.
  bool poison_dead_memory = false;

  /// False sums every convolution directly, which is slower but exact on whole numbers.
  bool enable_winograd = true;
  /// Kernels take denormal floats for 0, as operands and as results. Some CPUs are far slower on them.
  bool flush_denormals = false;

  /// For hunting faults: gets the name of each of the planner's passes, and the program after it as text.
  std::function<void(std::string_view pass, const std::string& program)> after_pass;

  /// Take the fastest plan with which all that inlay adds to the process stays within this many bytes,
  /// streaming weights and tiling as need be. If there is none, planning throws `NotEnoughMemory` with the
  /// least size that will do.
  std::optional<size_t> memory_limit;
  /// The limit and the announced size are those of a process that loads the saved plan. The session itself
  /// can then be saved, but not run.
  bool for_saving = false;

  /// Symbols that have at least this value, and those that are multiples of this one. Each run checks both.
  /// With a bound they let the planner prove extents equal, which can lower the arena and the least budget.
  std::map<std::string, int64_t> min_dims;
  std::map<std::string, int64_t> dim_multiples;

  /// Anything but `kAsGiven` rounds the weights, and so changes results. Activations stay as they are.
  WeightEncoding weights = WeightEncoding::kAsGiven;

  // The rest go by the names that `compile_session` is given.

  /// Each output on the left is the input on the right of the next run, and the session keeps it. One `*` in
  /// both matches alike: {"present.*", "past.*"}. `max_dims` gives the capacity of a state that grows.
  std::map<std::string, std::string> state;
  /// Keeps float32 state as float16, which halves it and rounds it.
  bool float16_state = false;
  /// Outputs of which only the last position on the last axis but one is computed, such as a decoder's
  /// logits.
  std::set<std::string> last_position;

  /// For dims that would get a plan for each value: one that leaves its first value is planned for all values
  /// up to the next power of two. That takes far fewer plans, each of which announces more memory.
  bool round_up_dims = false;

  /// The most that inlay may allocate on each device but the host, by default all that it has. On an OpenCL
  /// device, weights stream from the host and steps are tiled as need be. If no plan fits, planning throws
  /// `NotEnoughMemory` with the least size that will do.
  std::optional<size_t> device_memory_limit;
};

}  // namespace inlay

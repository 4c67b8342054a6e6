#include "inlay/plan/make_plan.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "device_limits.h"
#include "heap_charge.h"
#include "inlay/core/allocation_meter.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/core/program_text.h"
#include "inlay/exec/verify.h"
#include "inlay/mem/classify.h"
#include "inlay/mem/forwarding.h"
#include "inlay/opr/control_op.h"
#include "inlay/rewrite/choose_direct_sums.h"
#include "inlay/rewrite/choose_layouts.h"
#include "inlay/rewrite/encode_weights.h"
#include "inlay/rewrite/fold_padding.h"
#include "inlay/rewrite/fuse.h"
#include "inlay/rewrite/fuse_attention.h"
#include "inlay/rewrite/fuse_prologues.h"
#include "inlay/rewrite/fuse_quantized.h"
#include "inlay/rewrite/fuse_skews.h"
#include "inlay/rewrite/hoist_views.h"
#include "inlay/rewrite/narrow_to_slices.h"
#include "inlay/rewrite/nest_concats.h"
#include "inlay/rewrite/slice_in_branches.h"
#include "inlay/rewrite/split_hidden_layers.h"
#include "inlay/rewrite/split_products.h"
#include "passes.h"
#include "state/state_passes.h"
#include "tiling/fit_memory.h"

namespace inlay::plan {
namespace {

/// What the search for the default plan's order may hold under a memory limit.
constexpr size_t kFirstOrderSearchBytes = 8 << 20;

/// A program on its way through the passes.
class Pipeline {
 public:
  Pipeline(Program program, const GraphOptions& options) : program_(std::move(program)), options_(options) {}

  /// Runs `pass(program, arguments...)`, and drops what that leaves unused.
  template <class Pass, class... Arguments>
  void run(std::string_view name, const Pass& pass, Arguments&&... arguments) {
    program_ = prune(pass(std::move(program_), arguments...));
    if (options_.after_pass) options_.after_pass(name, to_text(program_));
  }

  /// For a pass before folding, which must still see the nodes of which only the shapes are needed.
  void edit(Program (*pass)(Program)) { program_ = pass(std::move(program_)); }

  const Program& program() const { return program_; }
  Program take() && { return std::move(program_); }

 private:
  Program program_;
  const GraphOptions& options_;
};

bool fuses(const GraphOptions& options) { return options.enable_fusion && options.graph_opt_level != 0; }

bool has_bodies(const Program& program) {
  return std::ranges::any_of(program.nodes,
                             [](const Node& node) { return as<ControlOperator>(node.op) != nullptr; });
}

bool depends_on_data(const Program& program) {
  return has_bodies(program) ||
         std::ranges::any_of(program.nodes, [&](const Node& node) { return program.is_late(node); });
}

CodeType codes_for(WeightEncoding weights) {
  switch (weights) {
    case WeightEncoding::kAsGiven: return CodeType::kNone;
    case WeightEncoding::kFloat16: return CodeType::kFloat16;
    case WeightEncoding::kInt8: return CodeType::kInt8;
    case WeightEncoding::kInt4: return CodeType::kInt4;
  }
  fail("there is no encoding of weights with the number {}", static_cast<int>(weights));
}

// The rewrites that leave fewer tensors, or let more of them share bytes.
void remove_tensors(Pipeline& passes, const GraphOptions& options, const KernelTest& has_kernel,
                    WeightCache& cache) {
  using namespace rewrite;
  if (runs_in_place(options) && options.seq_opt.enable_concat_in_place)
    passes.run("nest_concats", nest_concats);
  if (!fuses(options)) return;
  passes.run("fuse_quantized", fuse_quantized, has_kernel, cache);
  passes.run("split_products", split_products, has_kernel, cache);
  if (options.fusion.attention) passes.run("fuse_attention", fuse_attention, has_kernel);
  if (options.fusion.padding) passes.run("fuse_skews", fuse_skews, has_kernel);
  if (options.fusion.padding) passes.run("fold_padding", fold_padding, has_kernel);
  passes.run("hoist_views", hoist_views, has_kernel);
  if (options.fusion.hidden_layers) passes.run("split_hidden_layers", split_hidden_layers, has_kernel, cache);
  passes.run("fuse", fuse, has_kernel);
  if (options.fusion.prologues) passes.run("fuse_prologues", fuse_prologues, has_kernel);
}

// From the final nodes to a draft. Under a budget it runs for each program that is tried.
Draft lay_out(Program program, const GraphOptions& options, size_t order_search_bytes) {
  const HeapCharge charge(kFootprintsOfALayOut * footprint(program));
  // Only a process that both plans and keeps a limit has to save here.
  if (!options.memory_limit || options.for_saving) order_search_bytes = SIZE_MAX;
  program = choose_kernels(place_state(std::move(program), runs_in_place(options)), options.threads);
  const mem::StorageMap separate =
      mem::classify_storage(program, {options.force_dynamic_alloc, options.force_output_dynamic_alloc,
                                      options.static_across_comp_nodes, options.bound_method});
  const mem::StorageMap viewed = mem::forward_views(program, separate, options.seq_opt.enable_mem_plan_opt);
  Draft draft = pack_arenas(
      complete_steps(schedule(std::move(program), separate, options, order_search_bytes), options), options);
  draft.figures = count_figures(draft, viewed, options);
  return draft;
}

// A narrowed step cannot write over the whole tensor that it reads a part of, so now and then it costs
// memory. `last_position` asks for narrowing at any price.
Draft lay_out_narrowed(Program program, const GraphOptions& options, const KernelTest& has_kernel,
                       WeightCache& cache) {
  std::optional<Program> narrowed;
  const bool is_asked_for = !options.last_position.empty();
  if (fuses(options) || is_asked_for) narrowed = rewrite::narrow_to_slices(program, has_kernel, cache);
  if (narrowed && is_asked_for) {
    program = prune(*std::exchange(narrowed, std::nullopt));
    if (options.after_pass) options.after_pass("narrow_to_slices", to_text(program));
  }
  Draft draft = lay_out(std::move(program), options, kFirstOrderSearchBytes);
  if (!narrowed) return draft;
  const HeapCharge charge(footprint(draft.program));
  Draft other = lay_out(prune(*std::move(narrowed)), options, kFirstOrderSearchBytes);
  if (other.figures.trade_off.arena_bytes > draft.figures.trade_off.arena_bytes) return draft;
  if (options.after_pass) options.after_pass("narrow_to_slices", to_text(other.program));
  return other;
}

/// The process that will run the plan, given the peak of the tensors that planning has computed.
exec::Surroundings surroundings_of(exec::Surroundings around, const GraphOptions& options,
                                   size_t computed_bytes) {
  using Origin = exec::Surroundings::Origin;
  if (options.for_saving) return {.threads = options.threads, .origin = Origin::kToBeSaved};
  around.code_bytes = exec::kPlannerCodeBytes;
  around.planning_bytes =
      std::max(around.planning_bytes, computed_bytes + HeapCharge::take_peak() - HeapCharge::total());
  around.threads = options.threads;
  around.origin = Origin::kGraph;
  return around;
}

CompiledPlan fit(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                 const Planning& planning, Host host) {
  const auto meter = std::make_shared<AllocationMeter>();
  HeapCharge::take_peak();
  Draft plain = [&] {
    const AllocationMeter::Scope metered(meter.get());
    return make_draft(std::move(program), shapes, options, planning);
  }();
  host.surroundings = surroundings_of(std::move(host.surroundings), options, meter->peak());
  const auto fit_with = [&](const GraphOptions& chosen) {
    return fit_memory(std::move(plain), chosen, host, planning.cache,
                      [&](Program nodes) { return lay_out_trial(std::move(nodes), chosen); });
  };
  const std::optional<OversizedChunk> oversized = find_oversized_chunk(plain);
  if (!oversized) return fit_with(options);
  // An arena that fits one buffer has no such chunk.
  GraphOptions tiled = options;
  tiled.memory_budget = std::min(options.memory_budget.value_or(SIZE_MAX), oversized->largest_buffer);
  try {
    return fit_with(tiled);
  } catch (const NotEnoughMemory& refusal) {
    throw NotEnoughMemory(
        fmt::format("{}, so it must be tiled, but {}", oversized->description, refusal.what()),
        refusal.needed_bytes());
  }
}

// A body is planned before the plan around it, and so cannot know how much room it will get.
CompiledPlan fit_with_bodies(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                             Planning planning, Host host) {
  if ((!options.memory_limit && !options.memory_budget) || !depends_on_data(program))
    return fit(std::move(program), shapes, options, planning, std::move(host));
  try {
    return fit(program, shapes, options, planning, host);
  } catch (const NotEnoughMemory& first) {
    if (!planning.has_planned_body) throw;
    planning.wants_least_bodies = true;
    try {
      return fit(std::move(program), shapes, options, planning, std::move(host));
    } catch (const NotEnoughMemory& second) {
      // A body's own refusal does not count what lies around it.
      if (options.memory_budget || second.needed_bytes() < first.needed_bytes()) throw;
    }
    throw;
  }
}

}  // namespace

KernelTest kernel_test(const Backend& cpu, int threads) {
  return [&cpu, threads](const Program& program, const Node& node) {
    if (node.comp_node.is_host() || !is_operator(node)) return true;
    if (as<ControlOperator>(node.op)) return false;
    // A device cannot be asked before the types are known. If it then has no kernel, the host runs the step.
    if (program.is_late(node)) return as<BuiltinOperator>(node.op) != nullptr;
    const VarTypes inputs = program.types_of(node.inputs);
    return choose_kernel({node.op, inputs, program.types_of(node.outputs), threads}, node.comp_node, cpu) !=
           nullptr;
  };
}

Draft lay_out_trial(Program program, const GraphOptions& options) {
  return lay_out(std::move(program), options, kTrialOrderSearchBytes);
}

Draft draft_folded(Program program, const GraphOptions& options, const Planning& planning) {
  const KernelTest has_kernel = kernel_test(planning.cpu, options.threads);
  const auto place_and_connect = [&](Program nodes) {
    return insert_transfers(place(std::move(nodes), options.default_comp_node, options.insert_copies),
                            has_kernel);
  };
  program.cpu = &planning.cpu;
  const bool has_control = has_bodies(program);
  Pipeline passes(std::move(program), options);
  if (const CodeType codes = codes_for(options.weights); codes != CodeType::kNone)
    passes.run("encode_weights", rewrite::encode_weights, codes, planning.cache);
  if (std::ranges::any_of(passes.program().inputs, [&](const ProgramInput& input) {
        return input.state && input.state->dtype != passes.program().values[input.value].type.dtype;
      }))
    passes.run("halve_state", halve_state);
  passes.run("place", place_and_connect);
  if (has_control) passes.run("plan_bodies", plan_bodies, options, planning);
  remove_tensors(passes, options, has_kernel, planning.cache);
  passes.run("choose_layouts", rewrite::choose_layouts);

  return lay_out_narrowed(drop_unused_values(std::move(passes).take()), options, has_kernel, planning.cache);
}

Draft make_draft(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                 const Planning& planning) {
  program.cpu = &planning.cpu;
  Pipeline passes(rewrite::choose_direct_sums(std::move(program), !options.enable_winograd), options);
  const bool has_state = std::ranges::any_of(
      passes.program().inputs, [](const ProgramInput& input) { return input.state.has_value(); });
  if (!options.last_position.empty()) passes.edit(rewrite::slice_in_branches);
  if (has_state) passes.edit(pass_state_through);
  // Folding comes before placement, so that shape arithmetic drags no data to the host.
  passes.run("infer_and_fold", rewrite::infer_and_fold, shapes, planning.cpu, planning.cache);
  if (has_state) passes.run("take_state_lengths", take_state_lengths);
  if (fuses(options) && depends_on_data(passes.program()))
    passes.run("wrap_late_nodes", wrap_late_nodes, shapes, options, planning.cache);
  if (has_state) passes.run("move_state_into_branches", move_state_into_branches);
  return draft_folded(std::move(passes).take(), options, planning);
}

CompiledPlan make_plan(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                       const CpuBackend& cpu, WeightCache& cache, Host host) {
  const auto start = std::chrono::steady_clock::now();
  Planning planning{cpu, cache};
  if (options.memory_limit && depends_on_data(program))
    planning.constants = std::make_shared<const HeldBytes>(host.surroundings.constants);
  CompiledPlan compiled =
      fit_with_bodies(std::move(program), shapes, options, std::move(planning), std::move(host));
  exec::verify_plan(compiled.plan, cpu);
  check_capacities(compiled.plan, options);
  compiled.plan.figures.plan_ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  return compiled;
}

}  // namespace inlay::plan

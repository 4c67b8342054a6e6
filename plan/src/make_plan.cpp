#include "inlay/plan/make_plan.h"

#include <chrono>

#include "inlay/core/device.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/mem/classify.h"
#include "inlay/mem/forwarding.h"
#include "inlay/plan/verify.h"
#include "inlay/rewrite/choose_direct_sums.h"
#include "inlay/rewrite/choose_layouts.h"
#include "inlay/rewrite/fold_padding.h"
#include "inlay/rewrite/fuse.h"
#include "inlay/rewrite/fuse_attention.h"
#include "inlay/rewrite/fuse_prologues.h"
#include "inlay/rewrite/hoist_views.h"
#include "inlay/rewrite/nest_concats.h"
#include "inlay/rewrite/split_hidden_layers.h"
#include "inlay/rewrite/split_products.h"
#include "passes.h"
#include "tiling/fit_budget.h"
#include "tiling/loop_kernel.h"

namespace inlay::plan {
namespace {

KernelTest kernel_test(const Backend& cpu, int threads) {
  return [&cpu, threads](const Program& program, const Node& node) {
    if (node.comp_node.is_host() || !is_operator(node)) return true;
    // A device cannot be asked before the types are known. If it then has no kernel, the run stands in.
    if (program.is_late(node)) return as<BuiltinOperator>(node.op) != nullptr;
    const VarTypes inputs = program.types_of(node.inputs);
    return choose_kernel({node.op, inputs, program.types_of(node.outputs), threads}, node.comp_node, cpu) !=
           nullptr;
  };
}

// The rewrites that leave fewer tensors, or let more of them share bytes.
Program remove_tensors(Program program, const GraphOptions& options, const KernelTest& has_kernel,
                       WeightCache& cache) {
  if (runs_in_place(options) && options.seq_opt.enable_concat_in_place)
    program = rewrite::nest_concats(std::move(program));
  if (!options.enable_fusion || options.graph_opt_level == 0) return program;
  program = prune(rewrite::split_products(std::move(program), has_kernel, cache));
  if (options.fusion.attention) program = prune(rewrite::fuse_attention(std::move(program), has_kernel));
  if (options.fusion.padding) program = prune(rewrite::fold_padding(std::move(program), has_kernel));
  program = prune(rewrite::hoist_views(std::move(program), has_kernel));
  if (options.fusion.hidden_layers) {
    program = prune(rewrite::split_hidden_layers(std::move(program), has_kernel, cache));
  }
  program = rewrite::fuse(std::move(program), has_kernel);
  if (options.fusion.prologues) program = rewrite::fuse_prologues(std::move(program), has_kernel);
  return program;
}

// From the final nodes to a verified plan. Under a budget it runs for each program that is tried.
Plan lay_out(Program program, const GraphOptions& options, const Backend& kernels) {
  program = choose_kernels(std::move(program), kernels, options.threads);
  const mem::StorageMap separate =
      mem::classify_storage(program, {options.force_dynamic_alloc, options.force_output_dynamic_alloc,
                                      options.static_across_comp_nodes, options.bound_method});
  const mem::StorageMap viewed = mem::forward_views(program, separate, options.seq_opt.enable_mem_plan_opt);
  Plan plan = pack_arenas(complete_steps(schedule(std::move(program), separate, options), options), options);
  verify_plan(plan);
  plan.summary = summarize(plan, viewed, options);
  return plan;
}

void check_capacities(const Plan& plan) {
  for (const Arena& arena : plan.arenas) {
    const std::optional<size_t> capacity = arena.comp_node.device().traits().capacity;
    size_t needed = arena.bytes;
    for (const mem::Chunk& chunk : plan.storage.chunks) {
      if (chunk.comp_node == arena.comp_node && chunk.storage == mem::StorageClass::kPersistent) {
        needed += chunk.size.value_or(0);
      }
    }
    if (!capacity || needed <= *capacity) continue;
    throw NotEnoughMemory(
        fmt::format("the plan needs {} bytes on {} ({} of them for the arena), which has {}", needed,
                    arena.comp_node.to_string(), arena.bytes, *capacity),
        needed);
  }
}

}  // namespace

Plan make_plan(Program program, const ShapeChoice& shapes, const GraphOptions& options, const Backend& cpu,
               WeightCache& cache) {
  const auto start = std::chrono::steady_clock::now();
  const KernelTest has_kernel = kernel_test(cpu, options.threads);

  program = rewrite::choose_direct_sums(std::move(program), !options.enable_winograd);
  // Folding comes before placement, so that shape arithmetic drags no data to the host.
  program = prune(rewrite::infer_and_fold(std::move(program), shapes, cpu, cache));
  program = insert_transfers(place(std::move(program), options.default_comp_node, options.insert_copies),
                             has_kernel);
  program = remove_tensors(std::move(program), options, has_kernel, cache);
  program = rewrite::choose_layouts(prune(std::move(program)));

  const BackendWithLoops kernels(cpu);
  const LayOut finish = [&](Program nodes) { return lay_out(std::move(nodes), options, kernels); };
  Plan plan = fit_budget(finish(std::move(program)), options, cpu, finish);
  check_capacities(plan);

  plan.summary.plan_ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  return plan;
}

}  // namespace inlay::plan

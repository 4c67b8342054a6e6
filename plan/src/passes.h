#pragma once

// The planner's own passes, in the order in which they run. Each lives in the file of its name.

#include "inlay/plan/draft.h"
#include "inlay/plan/make_plan.h"
#include "inlay/plan/options.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::plan {

/// Keeps the nodes that a sink needs. A value goes if its readers use only what is known of it beforehand.
Program prune(Program program);

/// Numbers the values anew if many are unused, as those of folded shape arithmetic are. A search holds many
/// copies of the program.
Program drop_unused_values(Program program);

/// What all of one plan's drafts are made with, in bodies too.
struct Planning {
  const CpuBackend& cpu;
  WeightCache& cache;
  /// Those of the graph.
  std::shared_ptr<const HeldBytes> constants = std::make_shared<const HeldBytes>();
  /// Whether bodies get their smallest plans, however slow.
  bool wants_least_bodies = false;
  /// Whether that could have changed anything.
  mutable bool has_planned_body = false;
};

/// Gives the nodes whose shapes follow from data a step of their own, with those nodes as its body.
Program wrap_late_nodes(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                        WeightCache& cache);
/// Replaces each operator with bodies by one with their schedules. The nodes must be placed.
Program plan_bodies(Program program, const GraphOptions& options, const Planning& planning);

struct Placed {
  Program program;
  /// The comp node for nodes and values that must be on the host and have no host comp node of their own.
  CompNode host;
};

/// Gives every node and value a comp node, from the pins and the default, which may be invalid.
/// Without `tolerate_conflicts`, two pins that meet are an error.
Placed place(Program program, CompNode default_comp_node, bool tolerate_conflicts);
/// Whether the input, placed on `comp_node`, is a state that stays there from run to run, and not on the
/// host.
bool keeps_state_on(CompNode comp_node, const ProgramInput& input);

using rewrite::KernelTest;
KernelTest kernel_test(const Backend& cpu, int threads);

/// Whether the node computes something, rather than standing for an input, a constant or an output.
inline bool is_operator(const Node& node) {
  // The casts are slow, and most nodes need none.
  return (!node.inputs.empty() || !as<Source>(node.op)) && (!node.outputs.empty() || !as<SinkOp>(node.op));
}

/// Moves the nodes that their devices cannot run to the host, and adds the copies that let every node
/// read its inputs. Each output in a caller's buffer gets a value of its own, on the host.
Program insert_transfers(Placed placed, const KernelTest& has_kernel);

/// Gives the nodes their kernels. Constants, which need none and take no step, leave the list.
Program choose_kernels(Program program, int threads);
/// The chunk for the scratch of the node's kernel, if it needs any, without its lifetime.
std::optional<mem::Chunk> scratch_of(const Node& node, const GraphOptions& options);

/// Puts the nodes in their sequence, and forwards parts, views and overwrites, all for the least peak.
/// `separate` has a chunk for each value. The draft gets its lifetimes and its waits.
Draft schedule(Program program, const mem::StorageMap& separate, const GraphOptions& options,
               size_t order_search_bytes);
bool runs_in_place(const GraphOptions& options);

/// Hands the kernels to the steps that still need them, and adds the chunks for their scratch.
Draft complete_steps(Draft draft, const GraphOptions& options);

/// Gives the static chunks their offsets, and each comp node that has a var its arena.
Draft pack_arenas(Draft draft, const GraphOptions& options);

/// The bytes that a chunk takes of an arena: none unless it is static.
size_t footprint(const mem::Chunk& chunk, const GraphOptions& options);

/// `unshared` is the draft's storage before anything was put in place.
exec::PlanFigures count_figures(const Draft& draft, const mem::StorageMap& unshared,
                                const GraphOptions& options);

/// All of the passes above, in their order. Nothing is tiled.
Draft make_draft(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                 const Planning& planning);
/// Those after `wrap_late_nodes`, with which a body begins.
Draft draft_folded(Program program, const GraphOptions& options, const Planning& planning);
/// Those from `choose_kernels` on, for a program that a search tries.
Draft lay_out_trial(Program program, const GraphOptions& options);

CompiledPlan lower(const Draft& draft, WeightCache& cache);
/// The node's operator without the operands that describe it, if it is a view. The node must not be late.
OperatorPtr as_known_view(const Program& program, const Node& node);

}  // namespace inlay::plan

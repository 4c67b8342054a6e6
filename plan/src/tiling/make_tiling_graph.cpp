// Measures a plan's steps and tensors, and asks its operators how they can be tiled.

#include "make_tiling_graph.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/exec/loop.h"
#include "inlay/mem/bound_cache.h"
#include "inlay/mem/relaxed_model.h"
#include "inlay/rewrite/count_work.h"
#include "passes.h"
#include "size_rules.h"
#include "tiled_axis.h"
#include "view_splits.h"

namespace inlay::plan {
namespace {

// Beyond these limits the arithmetic on rows and bytes could overflow.
constexpr int64_t kLargestWindowTerm = 1 << 20;
constexpr size_t kLargestTensorBytes = size_t{1} << 42;

constexpr int64_t kMomentEntries = 3;

void check_split(const Program& program, const Node& node, const Split& split) {
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) fail("{} '{}' declares a split {}", node.op->name(), node.name, fault);
  };
  const VarType& output = program.values[node.outputs[0]].type;
  const size_t* const axis = std::get_if<size_t>(&split.along);
  require(!axis || *axis < output.rank(), "along an axis that its output lacks");
  require(axis || output.dtype == dtype::Float32(), "that combines results other than float32");
  require(axis || std::ranges::any_of(split.windows, [](const auto& window) { return window.has_value(); }),
          "that combines pieces of no input");
  require(axis || std::get<Split::Combine>(split.along) != Split::Combine::kMoments ||
              (output.rank() > 0 && output.shape.back() == kMomentEntries),
          "that combines moments without three entries on its last axis");
  require(split.windows.size() <= node.inputs.size(), "with more windows than inputs");
  for (size_t input = 0; input < split.windows.size(); ++input) {
    if (!split.windows[input]) continue;
    const auto [input_axis, step, first, last, divisor] = *split.windows[input];
    require(node.op->input_use(input) == InputUse::kDeviceValue &&
                input_axis < program.values[node.inputs[input]].type.rank(),
            "with a window on an axis that its input lacks");
    require(step > 0 && divisor > 0 && first <= last, "with an empty or backward window");
    require(axis || (step == 1 && divisor == 1 && first == 0 && last == 0),
            "that combines windows which are not plain");
  }
}

bool is_moderate(const std::optional<InputWindow>& window) {
  return !window || (window->first >= -kLargestWindowTerm &&
                     std::max({window->step, window->divisor, window->last}) <= kLargestWindowTerm);
}

class GraphBuilder {
 public:
  GraphBuilder(const Draft& draft, const GraphOptions& options, const Variant* variant)
      : program_(draft.program),
        storage_(draft.storage),
        options_(options),
        variant_(variant),
        threads_(draft.threads),
        relaxed_(mem::relax(program_, draft.storage, options.bound_method)),
        bounds_(options.bound_method) {}

  TilingGraph run() && {
    TilingGraph graph{.program = program_, .memory = std::move(relaxed_.model), .threads = threads_};
    for (const size_t bytes : relaxed_.tensor_bytes) graph.tensors.push_back({bytes});
    for (size_t step = 0; step < program_.nodes.size(); ++step) {
      const Node& node = program_.nodes[step];
      graph.operations.push_back(describe_operation(node, graph.is_view(step)));
      if (may_be_tiled(node)) add_tile_axes(graph.operations.back(), node);
    }
    graph.update();
    return graph;
  }

 private:
  // A loose upper bound, by interval arithmetic. It needs no search, and is good enough for estimating time.
  static double roughly(const Dim& dim) {
    if (dim.is_unknown()) return 0;
    try {
      return static_cast<double>(upper_bound({&dim, 1}, BoundMethod::kInterval).value_or(0));
    } catch (const InvalidArgument&) {
      // A count of operations may overflow although every size fits.
      return static_cast<double>(std::numeric_limits<int64_t>::max());
    }
  }

  TilingGraph::Operation describe_operation(const Node& node, bool is_view) const {
    TilingGraph::Operation operation{.forwarding = program_.forwarding(node)};
    if (!is_operator(node)) return operation;
    operation.writes_any_strides = program_.writes_any_strides(node);
    operation.has_side_effects = (!node.op->traits().pure && !as<CopyOp>(node.op)) || writes_state(node);
    operation.follows_reader =
        variant_ && !node.outputs.empty() && variant_->copies.contains(node.outputs[0]);
    if (is_view) return operation;
    const rewrite::Work work = rewrite::count_work(program_, node);
    operation.flops = roughly(work.flops);
    if (operation.flops > 0) {
      operation.flops *= program_.abilities(node).share_of_flops(
          {node.op, program_.types_of(node.inputs), program_.types_of(node.outputs)});
    }
    operation.moved_bytes = roughly(work.bytes);
    return operation;
  }

  bool writes_state(const Node& node) const {
    return std::ranges::any_of(node.outputs, [&](ValueId id) {
      return storage_.bindings[id].kind != Sharing::kView &&
             storage_.chunk_of(id).storage == StorageClass::kState;
    });
  }

  bool may_be_tiled(const Node& node) {
    if (writes_state(node)) return false;
    if (!node.kernel || node.outputs.size() != 1 || node.inputs.size() > exec::Stage::kMostOperands)
      return false;
    if (!variant_ && rewrite::looks_up_large_table(program_, node)) return false;
    const OperatorTraits traits = node.op->traits();
    const Value& output = program_.values[node.outputs[0]];
    if (!traits.pure || traits.retains_arguments || output.type.values || output.type.alignment > 1)
      return false;
    const std::optional<mem::Chunk> scratch = mem::scratch_of(node, size_rules(options_));
    if (scratch && !scratch->size) return false;
    std::vector<ValueId> tensors = program_.needed_inputs(node);
    tensors.push_back(node.outputs[0]);
    for (const ValueId id : tensors) {
      const size_t bytes = relaxed_.tensor_bytes[id];
      if (bytes == 0 || bytes > kLargestTensorBytes || program_.values[id].comp_node != node.comp_node)
        return false;
    }
    const auto [entry, is_new] = runs_loops_.try_emplace(node.comp_node);
    if (is_new) entry->second = exec::runs_loops(node.comp_node, *program_.cpu);
    return entry->second && (node.comp_node.is_host() || has_cpu_kernel(node));
  }

  // A loop calls the CPU's kernels, even on a device that has kernels for further operators.
  bool has_cpu_kernel(const Node& node) const {
    return choose_kernel({node.op, program_.types_of(node.inputs), program_.types_of(node.outputs)},
                         CompNode::default_cpu(), *program_.cpu) != nullptr;
  }

  void add_tile_axes(TilingGraph::Operation& operation, const Node& node) {
    const VarTypes inputs = program_.types_of(node.inputs);
    const VarTypes outputs = program_.types_of(node.outputs);
    for (Split& split : operation.forwarding.view
                            ? splits_of(*operation.forwarding.view, inputs[0].shape, outputs[0].shape)
                            : node.op->splits(inputs, outputs)) {
      check_split(program_, node, split);
      if (!std::ranges::all_of(split.windows, is_moderate)) continue;
      const bool cuts_sum_of_products = operation.flops > 0 && !std::holds_alternative<size_t>(split.along);
      if (cuts_sum_of_products && (!variant_ || !variant_->sums.contains(node.outputs[0]))) continue;
      split.windows.resize(inputs.size());
      // A lookup takes its packed table whole.
      if (split.windows[0] && inputs[0].constant &&
          program_.abilities(node).packing({node.op, inputs, outputs}, 0))
        continue;
      const auto [value, axis] = rows_of(node, split);
      TilingGraph::TileAxis tiled{.extent = bounds_.of({program_.values[value].type.shape[axis]})};
      tiled.row_stride = std::max<int64_t>(bounds_.of({relaxed_.regions[value].strides[axis]}), 1);
      for (const std::optional<InputWindow>& window : split.windows) {
        if (window && tiled.alignment <= kLargestWindowTerm)
          tiled.alignment = std::lcm(tiled.alignment, window->divisor);
      }
      tiled.split = std::move(split);
      if (tiled.extent > tiled.alignment && tiled.alignment <= kLargestWindowTerm)
        operation.tile_axes.push_back(std::move(tiled));
    }
  }

  const Program& program_;
  const mem::StorageMap& storage_;
  const GraphOptions& options_;
  const Variant* variant_;
  int threads_;
  mem::RelaxedModel relaxed_;
  mem::BoundCache bounds_;
  std::map<CompNode, bool> runs_loops_;
};

}  // namespace

TilingGraph make_tiling_graph(const Draft& draft, const GraphOptions& options) {
  return GraphBuilder(draft, options, nullptr).run();
}

TilingGraph make_tiling_graph(const Draft& draft, const GraphOptions& options, const Variant& variant) {
  return GraphBuilder(draft, options, &variant).run();
}

}  // namespace inlay::plan

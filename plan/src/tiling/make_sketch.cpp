// Measures a plan's steps and tensors, and asks its operators how they can be cut.

#include <algorithm>
#include <map>
#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/rewrite/count_work.h"
#include "loop.h"
#include "loop_kernel.h"
#include "passes.h"
#include "sketch.h"
#include "view_splits.h"

namespace inlay::plan {
namespace {

// Beyond these the arithmetic on rows and bytes could overflow.
constexpr int64_t kLargestWindowTerm = 1 << 20;
constexpr size_t kLargestTensorBytes = size_t{1} << 42;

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

class Sketcher {
 public:
  Sketcher(const Plan& plan, const GraphOptions& options, const Backend& cpu)
      : plan_(plan), program_(plan.program), options_(options), cpu_(cpu), regions_(program_.values.size()) {}

  Sketch run() && {
    Sketch sketch{.program = program_, .threads = plan_.threads};
    for (ValueId id = 0; id < program_.values.size(); ++id) sketch.tensors.push_back(describe_tensor(id));
    for (const Node& node : program_.nodes) {
      Sketch::Step& step = sketch.steps.emplace_back(describe_step(node));
      if (step.is_view) sketch.tensors[node.outputs[0]].arena_bytes = 0;
      if (may_be_cut(node, sketch)) add_cuts(step, node);
    }
    sketch.update();
    return sketch;
  }

 private:
  /// 0 if there is none.
  int64_t bound(const Dims& factors) {
    if (any_unknown(factors)) return 0;
    if (all_constant(factors)) return product(factors).value();
    const auto [entry, is_new] = bounds_.try_emplace(to_string(factors));
    if (is_new) entry->second = upper_bound(factors, options_.bound_method).value_or(0);
    return entry->second;
  }

  // For estimates a dim may take its bound wherever it stands, which needs no search.
  static double roughly(const Dim& dim) {
    if (dim.is_unknown()) return 0;
    try {
      return static_cast<double>(upper_bound({&dim, 1}, BoundMethod::kInterval).value_or(0));
    } catch (const InvalidArgument&) {
      // Work may overflow where no size does.
      return static_cast<double>(std::numeric_limits<int64_t>::max());
    }
  }

  Sketch::Tensor describe_tensor(ValueId id) {
    const mem::Binding& binding = plan_.storage.bindings[id];
    if (binding.kind == mem::Binding::Kind::kNone || plan_.storage.is_dynamic(id)) return {};
    const Value& value = program_.values[id];
    regions_[id] = Region::dense(value.type, value.order);
    const size_t bytes = static_cast<size_t>(bound(value.type.shape)) * value.type.dtype.size();
    const bool is_static = plan_.storage.chunk_of(id).storage == mem::StorageClass::kStatic;
    return {bytes, is_static ? bytes : 0, binding.kept};
  }

  Sketch::Step describe_step(const Node& node) {
    Sketch::Step step{.reads = program_.needed_inputs(node), .forwarding = program_.forwarding(node)};
    if (!is_operator(node)) return step;
    step.writes_any_strides = writes_any_strides(node);
    step.has_side_effects = !node.op->traits().pure && !as<CopyOp>(node.op);
    if (step.forwarding.view && regions_[node.inputs[0]] && regions_[node.outputs[0]] && node.kernel) {
      const VarType& output = program_.values[node.outputs[0]].type;
      if (std::optional<Region> viewed =
              apply_view(*regions_[node.inputs[0]], *step.forwarding.view, output)) {
        regions_[node.outputs[0]] = std::move(viewed);
        step.is_view = true;
        return step;
      }
    }
    const rewrite::Work work = rewrite::count_work(program_, node);
    step.flops = roughly(work.flops);
    step.moved_bytes = roughly(work.bytes);
    if (const std::optional<mem::Chunk> scratch = scratch_of(node, options_))
      step.scratch_bytes = scratch->size.value_or(0);
    return step;
  }

  bool may_be_cut(const Node& node, const Sketch& sketch) {
    if (!node.kernel || node.outputs.size() != 1 || node.inputs.size() > Loop::kMostOperands) return false;
    const OperatorTraits traits = node.op->traits();
    const Value& output = program_.values[node.outputs[0]];
    if (!traits.pure || traits.retains_arguments || output.type.values || output.type.alignment > 1)
      return false;
    const std::optional<mem::Chunk> scratch = scratch_of(node, options_);
    if (scratch && !scratch->size) return false;
    std::vector<ValueId> tensors = program_.needed_inputs(node);
    tensors.push_back(node.outputs[0]);
    for (const ValueId id : tensors) {
      const size_t bytes = sketch.tensors[id].bytes;
      if (bytes == 0 || bytes > kLargestTensorBytes || program_.values[id].comp_node != node.comp_node)
        return false;
    }
    const auto [entry, is_new] = runs_loops_.try_emplace(node.comp_node);
    if (is_new) entry->second = runs_loops(node.comp_node, cpu_);
    return entry->second && (node.comp_node.is_host() || has_cpu_kernel(node));
  }

  // A loop calls the CPU's kernels, also on a device that has more.
  bool has_cpu_kernel(const Node& node) const {
    return choose_kernel({node.op, program_.types_of(node.inputs), program_.types_of(node.outputs)},
                         CompNode::default_cpu(), cpu_) != nullptr;
  }

  void add_cuts(Sketch::Step& step, const Node& node) {
    const VarTypes inputs = program_.types_of(node.inputs);
    const VarTypes outputs = program_.types_of(node.outputs);
    for (Split& split : step.forwarding.view
                            ? splits_of(*step.forwarding.view, inputs[0].shape, outputs[0].shape)
                            : node.op->splits(inputs, outputs)) {
      check_split(program_, node, split);
      if (!std::ranges::all_of(split.windows, is_moderate)) continue;
      split.windows.resize(inputs.size());
      const auto [value, axis] = rows_of(node, split);
      Sketch::Cut cut{.extent = bound({program_.values[value].type.shape[axis]})};
      cut.run_length = std::max<int64_t>(bound({regions_[value]->strides[axis]}), 1);
      for (const std::optional<InputWindow>& window : split.windows) {
        if (window && cut.alignment <= kLargestWindowTerm)
          cut.alignment = std::lcm(cut.alignment, window->divisor);
      }
      cut.split = std::move(split);
      if (cut.extent > cut.alignment && cut.alignment <= kLargestWindowTerm)
        step.cuts.push_back(std::move(cut));
    }
  }

  const Plan& plan_;
  const Program& program_;
  const GraphOptions& options_;
  const Backend& cpu_;
  /// Where each planned value would lie if nothing but views shared bytes.
  std::vector<std::optional<Region>> regions_;
  std::map<std::string, int64_t> bounds_;
  std::map<CompNode, bool> runs_loops_;
};

}  // namespace

Sketch make_sketch(const Plan& plan, const GraphOptions& options, const Backend& cpu) {
  return Sketcher(plan, options, cpu).run();
}

}  // namespace inlay::plan

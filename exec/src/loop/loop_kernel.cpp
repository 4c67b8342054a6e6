#include <algorithm>
#include <functional>

#include "inlay/core/device.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/exec/control.h"
#include "inlay/opr/accumulate_op.h"
#include "loop_run.h"

namespace inlay::exec {
namespace {

/// `earlier` are the stages before this one in its loop.
PreparedStage describe(const Stage& stage, const VarTypes& operands, std::span<const PreparedStage> earlier) {
  PreparedStage prepared{.rows = count_rows(stage, operands)};
  if (stage.result == StageResult::kView) {
    const std::optional<size_t> producer = stage.operands[0].producer;
    prepared.view = stage.op->forwarding(operands, {&stage.type, 1}).view;
    prepared.is_in_scratch = producer && earlier[*producer].is_in_scratch;
  }
  if (stage.result != StageResult::kLineBuffer) return prepared;
  prepared.is_in_scratch = true;
  VarType held = stage.type;
  held.shape[stage.axis()] = stage.timing.capacity;
  prepared.line_buffer = Region::dense(held, stage.line_buffer_order);
  prepared.line_buffer.shape = stage.type.shape;
  prepared.outer_positions = 1;
  for (const size_t axis : axes_in_memory_order(held.rank(), stage.line_buffer_order)) {
    if (axis == stage.axis()) break;
    prepared.outer_positions = prepared.outer_positions * held.shape[axis];
  }
  return prepared;
}

/// Chooses the kernels of a loop's stages. It lives no longer than the request for the loop.
struct KernelChooser {
  const KernelRequest& request;
  CompNode comp_node;
  const Backend& cpu;

  std::unique_ptr<Kernel> choose(const OperatorPtr& op, std::span<const VarType> inputs,
                                 const VarType& output, std::span<const Packing* const> packings = {}) const {
    std::unique_ptr<Kernel> kernel =
        choose_kernel({op, inputs, {&output, 1}, request.threads, packings}, comp_node, cpu);
    if (!kernel) fail<Unsupported>("there is no kernel for a tile of {}", op->name());
    if (!as<CustomOperator>(op) && kernel->workspace_bytes() != 0)
      fail<InternalError>("a loop has no scratch for {}", op->name());
    return kernel;
  }

  void add_kernels(const KernelStage& found, const Stage& outermost, PreparedStage& prepared) const {
    const Stage& stage = found.stage;
    if (const auto* how = std::get_if<Split::Combine>(&stage.split.along))
      prepared.accumulate =
          choose(std::make_shared<const opr::AccumulateOp>(*how), {&stage.type, 1}, stage.type);
    const bool has_slices = !stage.packed_tiles.empty() && stage.split.windows[stage.packed_operand];
    const std::vector<Rows> tiles = has_slices ? list_tiles(stage) : std::vector<Rows>();
    // A kernel must not take a tile of a constant for the whole.
    VarTypes whole = found.operands;
    for (size_t i = 0; i < whole.size(); ++i) {
      if (stage.split.windows[i] || outermost.split.windows[i]) whole[i].constant = nullptr;
    }
    if (stage.packed_tiles.empty()) prepared.kernels.push_back(choose(stage.op, whole, found.result));
    const KernelStage tiled{found.index, stage, whole, found.result};
    whole.push_back(found.result);
    for (size_t i = 0; i < stage.packed_tiles.size(); ++i) {
      std::vector<const Packing*> packings(found.operands.size());
      packings[stage.packed_operand] = request.packings[stage.packed_tiles[i].input];
      const VarTypes types = has_slices ? tiled.types_for(tiles[i]) : whole;
      prepared.kernels.push_back(
          choose(stage.op, std::span(types).first(found.operands.size()), types.back(), packings));
    }
  }
};

class LoopKernel final : public Kernel {
 public:
  /// The stages run with the kernels of `comp_node`.
  LoopKernel(const KernelRequest& request, CompNode comp_node, const Backend& cpu)
      : op_(request.op), loop_(as<LoopOp>(op_)->loop()), is_read_(loop_.inputs.size()) {
    const KernelChooser chooser{request, comp_node, cpu};
    const VarType any;
    prepared_.copy =
        chooser.choose(std::make_shared<const CopyOp>(CopyOp::Param{.inserted = true}), {&any, 1}, any);
    describe_stages(request.inputs);
    for_each_kernel_stage(loop_, request.inputs, [&](const KernelStage& found) {
      PreparedStage& prepared = innermost(found.index);
      chooser.add_kernels(found, loop_.stages[found.index], prepared);
      for (size_t i = 0; i < found.inputs.size(); ++i) {
        const bool is_packed = !found.stage.packed_tiles.empty() && i == found.stage.packed_operand;
        if (!is_packed && prepared.kernels[0]->packs(i)) continue;
        for (const size_t input : found.inputs[i]) is_read_[input] = true;
      }
    });
  }

  Dim workspace_bytes() const override { return loop_.scratch_bytes; }
  bool packs(size_t input) const override { return !is_read_[input]; }

  void prepare(WeightCache& cache) override {
    prepared_.copy->prepare(cache);
    for (size_t index = 0; index < loop_.stages.size(); ++index) {
      const PreparedStage& stage = innermost(index);
      for (const std::unique_ptr<Kernel>& kernel : stage.kernels) kernel->prepare(cache);
      if (stage.accumulate) stage.accumulate->prepare(cache);
    }
  }

  void run(KernelContext& context) const override { run_loop(loop_, prepared_, context); }

 private:
  void describe_stages(std::span<const VarType> inputs) {
    for (const Stage& stage : loop_.stages) {
      prepared_.stages.push_back(describe(stage, loop_.operand_types(stage, inputs), prepared_.stages));
      if (stage.result == StageResult::kView && !stage.operands[0].producer)
        is_read_[stage.operands[0].input] = true;
    }
    for (const InnerLoop& inner : loop_.inner_loops) {
      std::vector<PreparedStage>& stages = prepared_.inner_loops.emplace_back();
      for (const Stage& stage : inner.loop.stages) {
        const Stage& outer = loop_.stages[inner.first_stage + stages.size()];
        stages.push_back(describe(stage, full_tile_types(outer, loop_.operand_types(outer, inputs)), stages));
      }
    }
  }

  PreparedStage& innermost(size_t index) {
    const InnerLoop* const inner = loop_.inner_loop_of(index);
    if (!inner) return prepared_.stages[index];
    return prepared_
        .inner_loops[static_cast<size_t>(inner - loop_.inner_loops.data())][index - inner->first_stage];
  }

  OperatorPtr op_;
  const Loop& loop_;
  std::vector<bool> is_read_;
  PreparedLoop prepared_;
};

/// The CPU's kernels, and one for loops that calls them.
class BackendWithLoops final : public Backend {
 public:
  explicit BackendWithLoops(const Backend& cpu) : cpu_(cpu) {}

  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request) const override {
    if (!as<LoopOp>(request.op)) return cpu_.make_kernel(request);
    return std::make_unique<LoopKernel>(request, CompNode::default_cpu(), cpu_);
  }

 private:
  const Backend& cpu_;
};

}  // namespace

std::unique_ptr<Kernel> make_step_kernel(const KernelRequest& request, CompNode comp_node,
                                         const CpuBackend& cpu) {
  if (const auto* control = as<ControlOp>(request.op)) return make_control_kernel(*control);
  if (!as<LoopOp>(request.op)) return choose_kernel(request, comp_node, cpu);
  if (abilities_of(comp_node, cpu).runs_tiles()) return std::make_unique<LoopKernel>(request, comp_node, cpu);
  return comp_node.device().make_kernel(request, BackendWithLoops(cpu));
}

bool runs_loops(CompNode comp_node, const CpuBackend& cpu) {
  const VarTypes outputs{{}};
  return make_step_kernel({std::make_shared<const LoopOp>(Loop()), {}, outputs}, comp_node, cpu) != nullptr;
}

}  // namespace inlay::exec

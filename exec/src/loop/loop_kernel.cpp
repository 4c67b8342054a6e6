#include <algorithm>
#include <functional>

#include "inlay/core/device.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/opr/accumulate_op.h"
#include "loop_run.h"

namespace inlay::exec {
namespace {

class LoopKernel final : public Kernel {
 public:
  /// The stages run with the kernels of `comp_node`.
  LoopKernel(const KernelRequest& request, CompNode comp_node, const Backend& cpu)
      : op_(request.op), loop_(as<LoopOp>(op_)->loop()), is_read_(loop_.inputs.size()) {
    const auto choose = [&](const OperatorPtr& op, std::span<const VarType> inputs, const VarType& output,
                            std::span<const Packing* const> packings = {}) {
      std::unique_ptr<Kernel> kernel =
          choose_kernel({op, inputs, {&output, 1}, request.threads, packings}, comp_node, cpu);
      if (!kernel) fail<Unsupported>("there is no kernel for a tile of {}", op->name());
      if (!as<CustomOperator>(op) && kernel->workspace_bytes() != 0)
        fail<InternalError>("a loop has no scratch for {}", op->name());
      return kernel;
    };
    const VarType any;
    prepared_.copy = choose(std::make_shared<const CopyOp>(CopyOp::Param{.inserted = true}), {&any, 1}, any);
    for (const Stage& stage : loop_.stages) {
      VarTypes operands = loop_.operand_types(stage, request.inputs);
      PreparedStage& prepared = prepared_.stages.emplace_back(describe(stage, operands));
      if (const auto* how = std::get_if<Split::Combine>(&stage.split.along))
        prepared.accumulate =
            choose(std::make_shared<const opr::AccumulateOp>(*how), {&stage.type, 1}, stage.type);
      const bool has_slices = !stage.packed_tiles.empty() && stage.split.windows[stage.packed_operand];
      const std::vector<Rows> tiles = has_slices ? list_tiles(stage) : std::vector<Rows>();
      // A kernel must not take a tile of a constant for the whole.
      for (size_t i = 0; i < operands.size(); ++i) {
        if (stage.split.windows[i]) operands[i].constant = nullptr;
      }
      for (size_t i = 0; i < stage.packed_tiles.size(); ++i) {
        std::vector<const Packing*> packings(operands.size());
        packings[stage.packed_operand] = request.packings[stage.packed_tiles[i].input];
        const VarTypes types = has_slices ? tile_types(stage, operands, tiles[i]) : operands;
        prepared.kernels.push_back(choose(stage.op, std::span(types).first(operands.size()),
                                          has_slices ? types.back() : stage.type, packings));
      }
      if (stage.packed_tiles.empty() && stage.result != StageResult::kView)
        prepared.kernels.push_back(choose(stage.op, operands, stage.type));
      note_reads(stage, prepared);
    }
  }

  Dim workspace_bytes() const override { return loop_.scratch_bytes; }
  bool packs(size_t input) const override { return !is_read_[input]; }

  void prepare(WeightCache& cache) override {
    prepared_.copy->prepare(cache);
    for (const PreparedStage& stage : prepared_.stages) {
      for (const std::unique_ptr<Kernel>& kernel : stage.kernels) kernel->prepare(cache);
      if (stage.accumulate) stage.accumulate->prepare(cache);
    }
  }

  void run(KernelContext& context) const override { run_loop(loop_, prepared_, context); }

 private:
  PreparedStage describe(const Stage& stage, const VarTypes& operands) const {
    PreparedStage prepared{.view = stage.op->forwarding(operands, {&stage.type, 1}).view,
                           .rows = count_rows(stage, operands)};
    if (stage.result == StageResult::kView) {
      const std::optional<size_t> producer = stage.operands[0].producer;
      prepared.is_in_scratch = producer && prepared_.stages[*producer].is_in_scratch;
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

  void note_reads(const Stage& stage, const PreparedStage& prepared) {
    for (const Stage::PackedTile& tile : stage.packed_tiles) is_read_[tile.input] = true;
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      const bool is_replaced = !stage.packed_tiles.empty() && i == stage.packed_operand;
      if (!stage.operands[i].producer && !is_replaced &&
          (prepared.kernels.empty() || !prepared.kernels[0]->packs(i)))
        is_read_[stage.operands[i].input] = true;
    }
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
  if (!as<LoopOp>(request.op)) return choose_kernel(request, comp_node, cpu);
  if (abilities_of(comp_node, cpu).runs_tiles()) return std::make_unique<LoopKernel>(request, comp_node, cpu);
  return comp_node.device().make_kernel(request, BackendWithLoops(cpu));
}

bool runs_loops(CompNode comp_node, const CpuBackend& cpu) {
  const VarTypes outputs{{}};
  return make_step_kernel({std::make_shared<const LoopOp>(Loop()), {}, outputs}, comp_node, cpu) != nullptr;
}

}  // namespace inlay::exec

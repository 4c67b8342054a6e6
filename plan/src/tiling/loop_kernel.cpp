#include "loop_kernel.h"

#include <algorithm>

#include "held_constant.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/rewrite/constant_parts.h"
#include "loop_run.h"

namespace inlay::plan {
namespace {

class LoopKernel final : public Kernel {
 public:
  LoopKernel(std::shared_ptr<const LoopOp> op, const Backend& cpu, int threads)
      : op_(std::move(op)),
        loop_(op_->loop()),
        cpu_(cpu),
        threads_(threads),
        is_read_(loop_.accepts_strides.size()) {
    const VarTypes any{{}};
    kernels_.copy = choose(std::make_shared<const CopyOp>(CopyOp::Param{.inserted = true}), any, any);
    for (const Loop::Member& member : loop_.members) {
      std::unique_ptr<Kernel> kernel = choose(member.op, member.input_types, {&member.output_type, 1});
      for (size_t i = 0; i < member.inputs.size(); ++i) {
        if (member.inputs[i] && !kernel->packs(i)) is_read_[*member.inputs[i]] = true;
      }
      kernels_.by_stage.emplace_back().push_back({0, std::move(kernel)});
    }
  }

  Dim workspace_bytes() const override { return loop_.scratch_bytes; }
  bool packs(size_t input) const override { return !is_read_[input]; }

  void prepare(WeightCache& cache) override {
    kernels_.copy->prepare(cache);
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      if (cuts_packed_weights(stage)) {
        prepare_slices(stage, cache);
      } else {
        kernels_.by_stage[stage][0].kernel->prepare(cache);
      }
    }
  }

  void run(KernelContext& context) const override { run_loop(loop_, kernels_, context); }

 private:
  std::unique_ptr<Kernel> choose(const OperatorPtr& op, std::span<const VarType> inputs,
                                 std::span<const VarType> outputs) const {
    std::unique_ptr<Kernel> kernel =
        choose_kernel({op, inputs, outputs, threads_}, CompNode::default_cpu(), cpu_);
    if (!kernel) fail<Unsupported>("there is no kernel for a piece of {}", op->name());
    if (!as<CustomOperator>(op) && kernel->workspace_bytes() != 0)
      fail<InternalError>("a loop has no scratch for {}", op->name());
    return kernel;
  }

  bool cuts_packed_weights(size_t stage) const {
    const std::vector<std::optional<InputWindow>>& windows = loop_.members[stage].split.windows;
    for (size_t input = 0; input < windows.size(); ++input) {
      if (windows[input] && kernels_.by_stage[stage][0].kernel->packs(input)) return true;
    }
    return false;
  }

  void prepare_slices(size_t stage, WeightCache& cache) {
    VarTypes inputs = loop_.members[stage].input_types;
    std::vector<std::shared_ptr<const HeldConstant>> held;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].constant || !loop_.members[stage].split.windows[i]) continue;
      held.push_back(HeldConstant::of(inputs[i].constant, cache));
      inputs[i].constant = {held.back(), &held.back()->proxy()};
    }
    kernels_.by_stage[stage] = choose_for_each_piece(stage, inputs, cache);
    for (const LoopKernels::FromRow& entry : kernels_.by_stage[stage]) entry.kernel->prepare(cache);
    for (const auto& constant : held) constant->drop_data();
  }

  // Each kernel packs its own slice of the weights. Their shape is fixed, and so are the pieces.
  std::vector<LoopKernels::FromRow> choose_for_each_piece(size_t stage, const VarTypes& wholes,
                                                          WeightCache& cache) const {
    const Loop::Member& member = loop_.members[stage];
    const StageTiming& timing = loop_.timings[stage];
    const int64_t lead = timing.produced.after(-1);
    const int64_t extent = loop_.stages[stage].extent;
    std::vector<LoopKernels::FromRow> kernels;
    for (int64_t end = lead - divide_down(lead - 1, timing.tile_rows) * timing.tile_rows;
         end - timing.tile_rows < extent; end += timing.tile_rows) {
      const Rows rows = Rows{end - timing.tile_rows, end}.within(extent);
      VarTypes inputs = wholes;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const std::optional<InputWindow>& window = member.split.windows[i];
        if (!window || !inputs[i].shape[window->axis].is_constant()) continue;
        const Rows part = rows.through(*window).within(inputs[i].shape[window->axis].value());
        inputs[i].shape[window->axis] = part.count();
        inputs[i].values.reset();
        if (inputs[i].constant)
          inputs[i].constant =
              rewrite::part_of(inputs[i].constant, window->axis, {part.begin, {{part.count()}}}, cache);
      }
      VarType output = member.output_type;
      output.shape[member.axis()] = rows.count();
      kernels.push_back({rows.begin, choose(member.op, inputs, {&output, 1})});
    }
    return kernels;
  }

  std::shared_ptr<const LoopOp> op_;
  const Loop& loop_;
  const Backend& cpu_;
  int threads_;
  std::vector<bool> is_read_;
  LoopKernels kernels_;
};

}  // namespace

std::unique_ptr<Kernel> BackendWithLoops::make_kernel(const KernelRequest& request) const {
  auto loop = std::dynamic_pointer_cast<const LoopOp>(request.op);
  return loop ? std::make_unique<LoopKernel>(std::move(loop), cpu_, request.threads)
              : cpu_.make_kernel(request);
}

bool runs_loops(CompNode comp_node, const Backend& cpu) {
  const VarTypes outputs{{}};
  return choose_kernel({std::make_shared<const LoopOp>(Loop()), {}, outputs}, comp_node,
                       BackendWithLoops(cpu)) != nullptr;
}

}  // namespace inlay::plan

#include "body_feed.h"

#include "inlay/exec/loop.h"

namespace inlay::exec {

void BodyFeed::run_step(const Step& step, const Kernel& kernel, KernelContext& call) {
  step_ = &step;
  for (size_t input = 0; outer_ && input < step.inputs.size(); ++input) {
    if (!supplies(input) || step.input_use(input) != InputUse::kDeviceValue) continue;
    if (!as<LoopOp>(step.op) && !as<ControlOp>(step.op)) return run(kernel, *step.op, call, input, input);
    call.weight_feed = this;
    break;
  }
  kernel.run(call);
}

}  // namespace inlay::exec

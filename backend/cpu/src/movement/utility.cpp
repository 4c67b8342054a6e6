#include <chrono>
#include <cstring>
#include <thread>

#include "families.h"
#include "inlay/core/elements.h"
#include "inlay/opr/utility_ops.h"

namespace inlay::cpu {
namespace {

class SleepKernel final : public Kernel {
 public:
  explicit SleepKernel(double seconds) : length_(seconds) {}
  void run(KernelContext& context) const override {
    std::this_thread::sleep_for(length_);
    copy_elements(context.output(0), context.input(0));
  }

 private:
  std::chrono::duration<double> length_;
};

class MarkDynamicKernel final : public Kernel {
 public:
  void run(KernelContext& context) const override {
    const DeviceTensorND& input = context.input(0);
    if (context.output(0).shape() != input.shape()) context.shape_alloc(0, input.shape());
    copy_elements(context.output(0), input);
  }
};

// What a reused range held before must never show in a result.
class ZeroKernel final : public Kernel {
 public:
  void run(KernelContext& context) const override {
    std::memset(context.output(0).raw_ptr(), 0, context.output(0).shape(0));
  }
};

}  // namespace

std::unique_ptr<Kernel> make_utility_kernel(const KernelRequest& request) {
  if (const auto* sleep = as<opr::SleepOp>(request.op))
    return std::make_unique<SleepKernel>(sleep->seconds());
  if (as<opr::MarkDynamicOp>(request.op)) return std::make_unique<MarkDynamicKernel>();
  return as<opr::AllocStorageOp>(request.op) ? std::make_unique<ZeroKernel>() : nullptr;
}

}  // namespace inlay::cpu

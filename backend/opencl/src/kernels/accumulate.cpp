#include "inlay/opr/accumulate_op.h"
#include "kernels/families.h"
#include "launch/launch.h"

namespace inlay::opencl {
namespace {

using Combine = Split::Combine;

class AccumulateKernel final : public ProgramKernel {
 public:
  AccumulateKernel(Queue& queue, Combine how) : ProgramKernel(queue), how_(how) {}

  void run(KernelContext& context) const override {
    const auto [begin, end] = context.piece->output;
    const bool has_remainders = context.outputs.size() > 1;
    Axes axes = axes_of(context.output(0).layout());
    int64_t entry_step = 0;
    if (how_ == Combine::kMoments) {
      entry_step = axes.back().steps[0];
      axes.pop_back();
    }
    const Walk walk(axes);
    launch("accumulate")
        .tensor(context.output(0))
        .tensor(context.input(0))
        .tensor(context.output(has_remainders ? 1 : 0))
        .walk(walk)
        .number(entry_step)
        .number(has_remainders)
        .number(begin == 0)
        .value(static_cast<float>(static_cast<double>(end - begin) /
                                  static_cast<double>(std::max<int64_t>(end, 1))))
        .over_items(walk.count());
  }

 private:
  std::string_view name_of_way() const {
    switch (how_) {
      case Combine::kSum: return "SUM";
      case Combine::kMean: return "MEAN";
      case Combine::kMax: return "MAX";
      case Combine::kMin: return "MIN";
      case Combine::kProduct: return "PRODUCT";
      case Combine::kMoments: break;
    }
    return "MOMENTS";
  }

  Source source() const override { return Source(1).define("HOW", name_of_way()).add(cl::accumulate); }

  Combine how_;
};

}  // namespace

std::unique_ptr<Kernel> make_accumulate_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<opr::AccumulateOp>(request.op);
  return op ? std::make_unique<AccumulateKernel>(queue, op->how()) : nullptr;
}

}  // namespace inlay::opencl

// Samples classes by a binary search in each row's cumulative weights.

#include <cmath>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/fail.h"
#include "inlay/opr/random_ops.h"
#include "movement/element_runs.h"

namespace inlay::cpu {
namespace {

std::byte* element(const DeviceTensorND& matrix, int64_t row, int64_t column) {
  return matrix.raw_ptr() + row * byte_step(matrix.layout(), 0) + column * byte_step(matrix.layout(), 1);
}

class PickClassKernel final : public Kernel {
 public:
  explicit PickClassKernel(Dim classes) : classes_(std::move(classes)) {}

  Dim workspace_bytes() const override { return classes_ * sizeof(double); }

  void run(KernelContext& context) const override {
    const DeviceTensorND& logits = context.input(0);
    const DeviceTensorND& output = context.output(0);
    const std::span totals(reinterpret_cast<double*>(context.workspace.data()), logits.shape()[1]);
    for (int64_t row = 0; row < output.shape().extent(0); ++row) {
      load_run(totals.data(), element(logits, row, 0), byte_step(logits.layout(), 1), std::ssize(totals),
               logits.dtype());
      const double largest = std::ranges::max(totals);
      double sum = 0;
      for (double& total : totals) total = sum += std::exp(total - largest);
      if (std::isnan(sum))
        fail("multinomial: row {} has a logit that is NaN or +infinity, or none that is finite", row);
      for (int64_t sample = 0; sample < output.shape().extent(1); ++sample) {
        const double target = sum * *reinterpret_cast<const double*>(element(context.input(1), row, sample));
        *reinterpret_cast<int64_t*>(element(output, row, sample)) =
            std::upper_bound(totals.begin(), totals.end() - 1, target) - totals.begin();
      }
    }
  }

 private:
  Dim classes_;
};

}  // namespace

std::unique_ptr<Kernel> make_pick_class_kernel(const KernelRequest& request) {
  if (!as<opr::PickClassOp>(request.op)) return nullptr;
  return std::make_unique<PickClassKernel>(request.inputs[0].shape[1]);
}

}  // namespace inlay::cpu

#include "families.h"
#include "inlay/opr/bit_cast_op.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {
namespace {

class BitCastKernel final : public Kernel {
 public:
  explicit BitCastKernel(int threads) : threads_(threads) {}

  void run(KernelContext& context) const override {
    TensorView source = context.input(0);
    source.layout.dtype = context.output(0).dtype();
    copy_view(context.output(0), source, threads_);
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_bit_cast_kernel(const KernelRequest& request) {
  return as<opr::BitCastOp>(request.op) ? std::make_unique<BitCastKernel>(request.threads) : nullptr;
}

}  // namespace inlay::cpu

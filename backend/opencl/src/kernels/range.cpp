#include "inlay/core/elements.h"
#include "inlay/opr/range_op.h"
#include "kernels/families.h"
#include "launch/launch.h"

namespace inlay::opencl {
namespace {

constexpr size_t kStart = 0;
constexpr size_t kStep = 2;

class RangeKernel final : public ProgramKernel {
 public:
  RangeKernel(Queue& queue, const KernelRequest& request)
      : ProgramKernel(queue),
        dtype_(request.outputs[0].dtype),
        operands_{request.inputs[kStart], request.inputs[kStep]} {}

  void run(KernelContext& context) const override {
    const DeviceTensorND& output = context.output(0);
    const int64_t count = output.shape().extent(0);
    Launch call = launch("range");
    call.tensor(output).number(count).number(stride_of(output.layout(), 0));
    call.number(context.piece ? context.piece->output.start : 0);
    for (const VarType& operand : operands_) {
      dtype_.is_float()
          ? call.value(static_cast<float>(load_real(operand.constant->load().raw_ptr(), dtype_)))
          : call.value(operand.values.value().front().evaluate(context.dims));
    }
    call.over_items(count);
  }

 private:
  Source source() const override {
    return Source(1)
        .define("IS_FLOAT", dtype_.is_float())
        .define("NUMBER", dtype_.is_float() ? "float" : "ulong")
        .define_tensor("result", dtype_)
        .add(cl::range);
  }

  DType dtype_;
  std::array<VarType, 2> operands_;
};

}  // namespace

std::unique_ptr<Kernel> make_range_kernel(Queue& queue, const KernelRequest& request) {
  return as<opr::RangeOp>(request.op) ? std::make_unique<RangeKernel>(queue, request) : nullptr;
}

}  // namespace inlay::opencl

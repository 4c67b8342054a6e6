#include <fmt/format.h>

#include "inlay/opr/elementwise_op.h"
#include "kernels/families.h"
#include "launch/formula_text.h"
#include "launch/launch.h"

namespace inlay::opencl {
namespace {

class ElementwiseKernel final : public ProgramKernel {
 public:
  ElementwiseKernel(Queue& queue, opr::Formula formula, size_t inputs)
      : ProgramKernel(queue), formula_(std::move(formula)), inputs_(inputs) {}

  void run(KernelContext& context) const override {
    Axes axes = axes_of(context.output(0).layout());
    for (size_t i = 0; i < inputs_; ++i) put_strides(axes, i + 1, context.input(i).layout());
    const Walk walk(in_order_of_slot_0(axes));
    launch("elementwise")
        .tensor(context.output(0))
        .walk(walk)
        .tensors(context.inputs)
        .over_items(walk.count());
  }

 private:
  Source source() const override {
    const std::string body = write_formula(formula_, [](size_t input, DType dtype) {
      return load_from_list("OPERANDS", input, dtype, fmt::format("at.of[{}]", input + 1));
    });
    return Source(inputs_ + 1)
        .add(cl::formula)
        .define_tensor("result", formula_.dtype())
        .define_list("OPERANDS", inputs_)
        .add("INLINE result_type formula(Offsets at OPERANDS) {\n" + body + "}\n")
        .add(cl::elementwise);
  }

  opr::Formula formula_;
  size_t inputs_;
};

}  // namespace

std::unique_ptr<Kernel> make_elementwise_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<opr::ElementwiseOp>(request.op);
  if (!op || !can_write(op->formula())) return nullptr;
  return std::make_unique<ElementwiseKernel>(queue, op->formula(), request.inputs.size());
}

}  // namespace inlay::opencl

#include "late_step.h"

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/core/kernel_choice.h"
#include "inlay/cpu/backend.h"

namespace inlay {
namespace {

ConstantPtr snapshot(const TensorND& tensor) {
  const HostTensorND copy({}, tensor.shape(), tensor.dtype());
  copy_elements(copy, tensor);
  return std::make_shared<const Constant>(copy);
}

class HostStandIn final : public Kernel {
 public:
  HostStandIn(OperatorPtr op, VarTypes inputs, int threads)
      : op_(std::move(op)), inputs_(std::move(inputs)), threads_(threads) {}

  void run(KernelContext& context) const override {
    std::vector<ConstantPtr> arguments;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      arguments.push_back(inputs_[i].constant ? inputs_[i].constant : snapshot(context.input(i)));
    }
    const std::vector<HostTensorND> results = evaluate(op_, arguments, cpu::backend(), threads_);
    for (size_t i = 0; i < results.size(); ++i) {
      if (context.output(i).shape() != results[i].shape()) context.shape_alloc(i, results[i].shape());
      copy_elements(context.output(i), results[i]);
    }
  }

 private:
  OperatorPtr op_;
  VarTypes inputs_;
  int threads_;
};

VarType actual_type(const Node& node, size_t input, Frame& frame) {
  const VarType& planned = frame.plan().program.values[node.inputs[input]].type;
  const DeviceTensorND& tensor = frame.tensor(node.inputs[input]);
  const TensorShape shape =
      planned.has_known_shape() ? evaluate_shape(planned.shape, frame.dims()) : tensor.shape();
  if (node.op->input_use(input) != InputUse::kHostValue) {
    return {.dtype = planned.dtype, .shape = to_dims(shape), .constant = planned.constant};
  }
  if (planned.constant) return planned;
  if (!planned.has_known_value()) return type_of_constant(snapshot(tensor));
  std::vector<int64_t> values;
  for (const Dim& value : *planned.values) values.push_back(value.evaluate(frame.dims()));
  return type_of_constant(
      std::make_shared<const Constant>(make_integer_tensor(values, shape, planned.dtype)));
}

}  // namespace

LateStep resolve_late_step(const Node& node, Frame& frame, WeightCache& weights) {
  VarTypes inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) inputs.push_back(actual_type(node, i, frame));
  LateStep step{.outputs = infer_outputs(*node.op, inputs, node.name).outputs};
  step.view = node.op->forwarding(inputs, step.outputs).view;
  const int threads = frame.plan().threads;
  std::unique_ptr<Kernel> kernel =
      choose_kernel({node.op, inputs, step.outputs, threads}, node.comp_node, cpu::backend());
  if (!kernel && node.comp_node.is_host()) {
    fail<Unsupported>("there is no kernel for {} of {}", node.op->name(), step.outputs[0].dtype.name());
  }
  if (!kernel) kernel = std::make_unique<HostStandIn>(node.op, std::move(inputs), threads);
  kernel->prepare(weights);
  step.kernel = std::move(kernel);
  return step;
}

}  // namespace inlay

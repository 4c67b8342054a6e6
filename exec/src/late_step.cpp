#include "late_step.h"

#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/core/kernel_choice.h"

namespace inlay::exec {
namespace {

ConstantPtr snapshot(const TensorND& tensor) {
  const HostTensorND copy({}, tensor.shape(), tensor.dtype());
  copy_elements(copy, tensor);
  return std::make_shared<const Constant>(copy);
}

class HostStandIn final : public Kernel {
 public:
  HostStandIn(OperatorPtr op, VarTypes inputs, const RunOptions& options)
      : op_(std::move(op)), inputs_(std::move(inputs)), options_(options) {}

  void run(KernelContext& context) const override {
    std::vector<ConstantPtr> arguments;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      arguments.push_back(inputs_[i].constant ? inputs_[i].constant : snapshot(context.input(i)));
    }
    const std::vector<HostTensorND> results = evaluate(op_, arguments, *options_.cpu, options_.threads);
    for (size_t i = 0; i < results.size(); ++i) {
      if (context.output(i).shape() != results[i].shape()) context.shape_alloc(i, results[i].shape());
      copy_elements(context.output(i), results[i]);
    }
  }

 private:
  OperatorPtr op_;
  VarTypes inputs_;
  RunOptions options_;
};

VarType actual_type(const Step& step, size_t input, Frame& frame) {
  VarType planned = frame.loaded().plan().type_of(step.inputs[input]);
  const DeviceTensorND& tensor = frame.tensor(step.inputs[input]);
  const TensorShape shape =
      planned.has_known_shape() ? evaluate_shape(planned.shape, frame.dims()) : tensor.shape();
  if (step.op->input_use(input) != InputUse::kHostValue) {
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

LateStep resolve_late_step(const Step& step, Frame& frame, const RunOptions& options, WeightCache& weights) {
  VarTypes inputs;
  for (size_t i = 0; i < step.inputs.size(); ++i) inputs.push_back(actual_type(step, i, frame));
  LateStep late{.outputs = infer_outputs(*step.op, inputs, step.name).outputs};
  late.view = step.op->forwarding(inputs, late.outputs).view;
  const StepRequest request(frame.schedule(), step, inputs, late.outputs, options.threads);
  std::unique_ptr<Kernel> kernel = choose_kernel(request.get(), step.comp_node, *options.cpu);
  if (!kernel && step.comp_node.is_host()) {
    fail<Unsupported>("there is no kernel for {} of {}", step.op->name(), late.outputs[0].dtype.name());
  }
  if (!kernel) kernel = std::make_unique<HostStandIn>(step.op, std::move(inputs), options);
  kernel->prepare(weights);
  late.kernel = std::move(kernel);
  return late;
}

}  // namespace inlay::exec

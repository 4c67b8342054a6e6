#include "inlay/core/kernel_choice.h"

#include <algorithm>

#include "inlay/core/accelerator.h"
#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/core/region.h"

namespace inlay {
namespace {

// The host need not wait for this copy: a step counts as finished only once the accelerator has done it.
bool try_upload(const KernelContext& context, const TensorND& source) {
  const DeviceTensorND& target = context.output(0);
  Accelerator* const accelerator = Accelerator::of(context.comp_node);
  if (!accelerator || !source.in_host_memory() || target.in_host_memory() ||
      !source.layout().is_contiguous() || !target.layout().is_contiguous())
    return false;
  accelerator->upload(target.raw_ptr(),
                      {{source.storage().data, source.raw_ptr()}, source.layout().span().dist_byte()});
  return true;
}

// Needs nothing of a device but its byte copies.
class PortableCopyKernel final : public Kernel {
 public:
  void run(KernelContext& context) const override {
    if (!try_upload(context, context.input(0))) copy_elements(context.output(0), context.input(0));
  }
};

class RefusedViewKernel final : public Kernel {
 public:
  RefusedViewKernel(View view, std::unique_ptr<Kernel> copy)
      : view_(std::move(view)), copy_(std::move(copy)) {}

  Dim workspace_bytes() const override { return copy_->workspace_bytes(); }
  void prepare(WeightCache& cache) override { copy_->prepare(cache); }

  void run(KernelContext& context) const override {
    const DeviceTensorND& output = context.output(0);
    // A copy reshapes by itself, also where strides cannot.
    const DeviceTensorND source =
        std::holds_alternative<ReshapeView>(view_)
            ? context.input(0)
            : apply_view(context.input(0), view_, output.shape(), output.dtype(), context.dims).value();
    if (source.shape().total_nr_elems() != output.shape().total_nr_elems())
      fail("{} cannot be copied into {}", source.shape().to_string(), output.shape().to_string());
    const DeviceTensorND* const inputs[] = {&source};
    KernelContext copying{inputs, context.outputs, context.workspace, context.dims, context.comp_node};
    copy_->run(copying);
  }

 private:
  View view_;
  std::unique_ptr<Kernel> copy_;
};

class DimValuesKernel final : public Kernel {
 public:
  explicit DimValuesKernel(Dims values) : values_(std::move(values)) {}

  void run(KernelContext& context) const override {
    const DeviceTensorND& output = context.output(0);
    int64_t buffer[VarType::kMaxValues];
    const TensorLayout layout(output.shape(), output.dtype());
    // An upload outlasts this call.
    const HostTensorND staged =
        Accelerator::of(context.comp_node) ? HostTensorND({}, layout) : HostTensorND::borrow(buffer, layout);
    for (size_t i = 0; i < values_.size(); ++i) {
      store_integer(staged.raw_ptr() + i * output.dtype().size(), output.dtype(),
                    values_[i].evaluate(context.dims));
    }
    if (!try_upload(context, staged)) copy_elements(output, staged);
  }

 private:
  Dims values_;
};

class CustomKernel final : public Kernel {
 public:
  CustomKernel(std::shared_ptr<const CustomOperator> op, std::span<const VarType> inputs)
      : op_(std::move(op)), workspace_bytes_(op_->workspace_bytes(inputs)) {}

  Dim workspace_bytes() const override { return workspace_bytes_; }

  void run(KernelContext& context) const override {
    op_->execute(context);
    // Off the queue's own thread, copies that the operator queued are not done yet.
    context.comp_node.sync();
  }

 private:
  std::shared_ptr<const CustomOperator> op_;
  Dim workspace_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> choose_kernel(const KernelRequest& request, CompNode comp_node, const Backend& cpu) {
  if (request.outputs.size() == 1) {
    const std::optional<Dims>& values = request.outputs[0].values;
    if (values && !any_unknown(*values)) return std::make_unique<DimValuesKernel>(*values);
  }
  if (std::optional<View> view = request.op->forwarding(request.inputs, request.outputs).view) {
    static const auto kCopy = std::make_shared<const CopyOp>(CopyOp::Param{.inserted = true});
    const KernelRequest copying{kCopy, request.outputs, request.outputs, request.threads};
    return std::make_unique<RefusedViewKernel>(std::move(*view), choose_kernel(copying, comp_node, cpu));
  }
  const auto* copy = as<CopyOp>(request.op);
  if (!copy || !copy->param().transfers) {
    if (std::unique_ptr<Kernel> own = comp_node.device().make_kernel(request, cpu)) return own;
  }
  if (copy) return std::make_unique<PortableCopyKernel>();
  auto custom = std::dynamic_pointer_cast<const CustomOperator>(request.op);
  return custom && comp_node.is_host() ? std::make_unique<CustomKernel>(std::move(custom), request.inputs)
                                       : nullptr;
}

namespace {

std::vector<HostTensorND> run_once(const OperatorPtr& op, std::span<const VarType> input_types,
                                   const std::function<HostTensorND(size_t)>& load_input, const Backend& cpu,
                                   int threads) {
  const CompNode host = CompNode::default_cpu();
  const VarTypes output_types = infer_outputs(*op, input_types, "").outputs;
  const std::unique_ptr<Kernel> kernel = choose_kernel({op, input_types, output_types, threads}, host, cpu);
  if (!kernel)
    fail<Unsupported>("there is no kernel for {} of {}", op->name(), output_types.at(0).to_string());
  WeightCache cache;
  kernel->prepare(cache);

  std::vector<DeviceTensorND> tensors;
  for (size_t i = 0; i < input_types.size(); ++i) {
    const bool is_read = op->input_use(i) == InputUse::kDeviceValue && !kernel->packs(i);
    tensors.push_back(is_read ? DeviceTensorND::make_proxy(load_input(i)) : DeviceTensorND());
  }
  bool has_work = false;
  for (const VarType& type : output_types) {
    tensors.emplace_back(host, type.dtype);
    if (type.has_known_shape()) tensors.back().resize(evaluate_shape(type.shape));
    has_work = has_work || !type.has_known_shape() || !tensors.back().empty();
  }
  std::vector<DeviceTensorND*> arguments;
  for (DeviceTensorND& tensor : tensors) arguments.push_back(&tensor);
  const std::span<DeviceTensorND* const> all(arguments);
  const TensorStorage workspace =
      TensorStorage::allocate(host, static_cast<size_t>(kernel->workspace_bytes().value()));
  const DimValues no_symbols;
  KernelContext context{all.first(input_types.size()),
                        all.subspan(input_types.size()),
                        {workspace.data.get(), workspace.size},
                        no_symbols,
                        host};
  if (has_work) kernel->run(context);

  std::vector<HostTensorND> results;
  for (const DeviceTensorND* output : context.outputs)
    results.push_back(HostTensorND::make_proxy(*output).comp_node({}));
  return results;
}

}  // namespace

std::vector<HostTensorND> evaluate(const OperatorPtr& op, std::span<const ConstantPtr> inputs,
                                   const Backend& cpu, int threads) {
  VarTypes types;
  for (const ConstantPtr& input : inputs) types.push_back(type_of_constant(input));
  return run_once(op, types, [&](size_t i) { return inputs[i]->load(); }, cpu, threads);
}

HostTensorND evaluate(const OperatorPtr& op, std::span<const VarType> types,
                      std::span<const HostTensorND> inputs, const Backend& cpu) {
  return run_once(op, types, [&](size_t i) { return inputs[i]; }, cpu, 1).front();
}

}  // namespace inlay

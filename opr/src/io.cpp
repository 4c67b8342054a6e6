#include "inlay/opr/io.h"

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/make.h"
#include "inlay/opr/utility_ops.h"

namespace inlay::opr {
namespace {

OperatorNodeConfig placed_like(OperatorNodeConfig config, const TensorND* tensor) {
  if (!tensor) fail("the input '{}' was given a null tensor", config.name());
  return config.comp_node().valid() ? config : config.comp_node(tensor->comp_node());
}

SymbolVar insert_input(Graph& graph, InputSource::Param param, const OperatorNodeConfig& config) {
  if (param.declared_shape && any_unknown(*param.declared_shape)) {
    fail("the input '{}' has an unknown extent; name it with Dim::symbol", config.name());
  }
  return graph.insert_opr(std::make_shared<const InputSource>(std::move(param)), {}, config)->output(0);
}

}  // namespace

SymbolVar Host2DeviceCopy::make(Graph& graph, std::shared_ptr<HostTensorND> host,
                                const OperatorNodeConfig& config) {
  const OperatorNodeConfig placed = placed_like(config, host.get());
  return insert_input(graph, {.dtype = host->dtype(), .tensor = std::move(host)}, placed);
}

SymbolVar Host2DeviceCopy::make_symbolic(Graph& graph, std::shared_ptr<HostTensorND> host, Dims shape,
                                         const OperatorNodeConfig& config) {
  const OperatorNodeConfig placed = placed_like(config, host.get());
  return insert_input(
      graph, {.dtype = host->dtype(), .declared_shape = std::move(shape), .tensor = std::move(host)}, placed);
}

SymbolVar Host2DeviceCopy::make_no_fwd(Graph& graph, std::shared_ptr<HostTensorND> host,
                                       const OperatorNodeConfig& config) {
  const OperatorNodeConfig placed = placed_like(config, host.get());
  const bool stays_on_host = placed.comp_node().valid() && placed.comp_node().is_host();
  const CompNode near = stays_on_host ? placed.comp_node() : CompNode::default_cpu();
  return Copy::make(make(graph, std::move(host), {config.name(), near}), placed);
}

SymbolVar Input::make(Graph& graph, DType dtype, Dims shape, const OperatorNodeConfig& config,
                      Unbounded unbounded) {
  const bool replans = unbounded == Unbounded::kReplan;
  return insert_input(graph, {.dtype = dtype, .declared_shape = std::move(shape), .replans = replans},
                      config);
}

SymbolVar SharedDeviceTensor::make(Graph& graph, std::shared_ptr<DeviceTensorND> tensor,
                                   const OperatorNodeConfig& config) {
  OperatorNodeConfig placed = placed_like(config, tensor.get());
  if (!placed.comp_node().valid()) placed.comp_node(CompNode::default_cpu());
  return insert_input(graph, {.dtype = tensor->dtype(), .tensor = std::move(tensor), .on_device = true},
                      placed);
}

SymbolVar SharedDeviceTensor::make(Graph& graph, const HostTensorND& value,
                                   const OperatorNodeConfig& config) {
  auto copy = std::make_shared<DeviceTensorND>(placed_like(config, &value).comp_node());
  copy->copy_from(value).sync();
  return make(graph, std::move(copy), config);
}

SymbolVar ImmutableTensor::make(Graph& graph, const HostTensorND& value, const OperatorNodeConfig& config) {
  auto constant = std::make_shared<const Constant>(HostTensorND().copy_from(value).comp_node({}));
  return graph
      .insert_opr(std::make_shared<const ConstantSource>(std::move(constant), value.comp_node()), {}, config)
      ->output(0);
}

SymbolVar ImmutableTensor::make(Graph& graph, ConstantPtr value, const OperatorNodeConfig& config) {
  if (!value) fail("the constant '{}' was given no data", config.name());
  return graph.insert_opr(std::make_shared<const ConstantSource>(std::move(value)), {}, config)->output(0);
}

SymbolVar integers(Graph& graph, const Dims& values) {
  if (all_constant(values)) {
    std::vector<int64_t> numbers;
    for (const Dim& value : values) numbers.push_back(value.value());
    return ImmutableTensor::make(graph, make_integer_tensor(numbers, {numbers.size()}, dtype::Int64()));
  }
  if (any_unknown(values) || values.size() > VarType::kMaxValues) {
    fail("{} cannot be a vector of integers: it is too long or holds an unknown", to_string(values));
  }
  const VarType type{.dtype = dtype::Int64(), .shape = {values.size()}, .values = values};
  return graph.insert_opr(std::make_shared<const DimValuesOp>(type), {})->output(0);
}

SymbolVar Copy::make(SymbolVar input, const OperatorNodeConfig& config) {
  return make_var<CopyOp>({input}, config, CopyOp::Param());
}

SymbolVar Copy::make(SymbolVar input, CompNode source, CompNode target) {
  return make_var<CopyOp>({input}, target, CopyOp::Param{.source = source});
}

VarTypes SleepOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  if (!(seconds_ >= 0 && seconds_ < 1e9)) fail("it cannot last {} seconds", seconds_);
  return {{context.input(0).dtype, context.input(0).shape}};
}

SymbolVar Sleep::make(SymbolVar input, double seconds, const OperatorNodeConfig& config) {
  return make_var<SleepOp>({input}, config, seconds);
}

}  // namespace inlay::opr

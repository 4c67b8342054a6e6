#include <utility>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel.h"
#include "inlay/opr/make.h"
#include "inlay/opr/utility.h"
#include "operator_kind.h"

namespace inlay::opr {
namespace {

// A kernel whose outputs are all empty is skipped, unless it supplies the memory of one. So that the function
// is also called on an empty tensor, a second output without elements is of that kind.
class CallbackOp final : public CustomOperator {
 public:
  explicit CallbackOp(CallbackInjector::MultiCallback callback) : callback_(std::move(callback)) {}

  std::string_view name() const override { return "callback"; }
  bool accepts_strides(size_t) const override { return true; }
  VarFlag output_flags(size_t output) const override {
    return output == 0 ? VarFlag() : VarFlag::NO_SYS_MEM_ALLOC | VarFlag::VOLATILE_CONTENT;
  }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.overwrites = {{.output = 0, .input = 0, .tolerates_same_input = true}}};
  }

  VarTypes infer(InferContext& context) const override {
    if (!callback_) fail("there is no function to call");
    return {{context.input(0).dtype, context.input(0).shape}, {dtype::Uint8(), {0}}};
  }

  void execute(KernelContext& context) const override {
    std::vector<DeviceTensorND> tensors;
    for (const DeviceTensorND* input : context.inputs) tensors.push_back(*input);
    callback_(tensors);
    // The function may have queued a copy into its tensor.
    context.comp_node.sync();
    if (context.output(0).raw_ptr() != context.input(0).raw_ptr())
      copy_elements(context.output(0), context.input(0));
    context.shape_alloc(1, {0});
  }

 private:
  CallbackInjector::MultiCallback callback_;
};

CallbackInjector::MultiCallback on_first_input(CallbackInjector::Callback function) {
  if (!function) return {};
  return [function = std::move(function)](std::vector<DeviceTensorND>& inputs) { function(inputs.front()); };
}

}  // namespace

bool is_injected_callback(const Operator& op) { return dynamic_cast<const CallbackOp*>(&op) != nullptr; }

CallbackInjector::Param::Param(bool may_repeat, bool may_drop, Callback function)
    : Param(may_repeat, may_drop, on_first_input(std::move(function))) {}

SymbolVar CallbackInjector::make(SymbolVar input, const Callback& callback,
                                 const OperatorNodeConfig& config) {
  return make(input, Param(callback), config);
}

SymbolVar CallbackInjector::make(SymbolVar input, const MultiCallback& callback,
                                 const OperatorNodeConfig& config) {
  return make(input, Param(callback), config);
}

SymbolVar CallbackInjector::make(SymbolVar input, const Param& param, const OperatorNodeConfig& config) {
  return make(SymbolVarArray{input}, param, config);
}

SymbolVar CallbackInjector::make(const SymbolVarArray& inputs, const MultiCallback& callback,
                                 const OperatorNodeConfig& config) {
  return make(inputs, Param(callback), config);
}

SymbolVar CallbackInjector::make(const SymbolVarArray& inputs, const Param& param,
                                 const OperatorNodeConfig& config) {
  return make_var<CallbackOp>(inputs, config, param.callback);
}

}  // namespace inlay::opr

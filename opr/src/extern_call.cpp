#include "inlay/opr/extern_call.h"

#include <map>
#include <mutex>

#include "inlay/core/fail.h"
#include "inlay/core/fork.h"
#include "inlay/core/kernel.h"

namespace inlay {
namespace {

struct Callee {
  ExternFunction function;
  ExternTraits traits;
};

ForkSafeMutex registry_mutex;

std::map<std::string, Callee>& registry() {
  static std::map<std::string, Callee> callees;
  return callees;
}

class ExternCallOp final : public CustomOperator {
 public:
  ExternCallOp(Callee callee, VarTypes outputs) : callee_(std::move(callee)), outputs_(std::move(outputs)) {}

  std::string_view name() const override { return "extern_call"; }
  OperatorTraits traits() const override {
    return {.retains_arguments = callee_.traits.may_retain_arguments};
  }

  VarTypes infer(InferContext&) const override {
    if (!callee_.function) fail("there is no function to call");
    if (outputs_.empty()) fail("it needs an output");
    for (const VarType& output : outputs_) {
      if (!output.has_known_shape()) fail("the graph cannot allocate an output of {}", output.to_string());
    }
    return outputs_;
  }

  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    if (!callee_.traits.may_run_in_place) return {};
    return {.overwrites = {{.output = 0, .input = 0}}};
  }

  void execute(KernelContext& context) const override { callee_.function(context.inputs, context.outputs); }

 private:
  Callee callee_;
  VarTypes outputs_;
};

}  // namespace

void register_extern_function(const std::string& name, ExternFunction function, const ExternTraits& traits) {
  if (!function) fail("the extern function '{}' is empty", name);
  const std::lock_guard lock(registry_mutex);
  registry()[name] = {std::move(function), traits};
}

SymbolVarArray opr::ExternCall::make(const std::string& name, const SymbolVarArray& inputs, VarTypes outputs,
                                     const OperatorNodeConfig& config) {
  std::unique_lock lock(registry_mutex);
  const auto entry = registry().find(name);
  if (entry == registry().end()) fail("no extern function is registered as '{}'", name);
  auto op = std::make_shared<const ExternCallOp>(entry->second, std::move(outputs));
  lock.unlock();
  return inlay::apply(std::move(op), inputs, config);
}

SymbolVarArray opr::ExternCall::make(ExternFunction function, const SymbolVarArray& inputs, VarTypes outputs,
                                     const OperatorNodeConfig& config) {
  Callee callee{std::move(function), {.may_retain_arguments = true}};
  return inlay::apply(std::make_shared<const ExternCallOp>(std::move(callee), std::move(outputs)), inputs,
                      config);
}

}  // namespace inlay

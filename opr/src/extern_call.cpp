#include "inlay/opr/extern_call.h"

#include <map>
#include <mutex>

#include "inlay/core/fail.h"
#include "inlay/core/fork.h"
#include "inlay/core/kernel.h"
#include "operator_kind.h"

namespace inlay {
namespace {

struct Callee {
  ExternFunction function;
  ExternTraits traits;
  /// Empty unless it is registered.
  std::string name;
};

ForkSafeMutex registry_mutex;

std::map<std::string, Callee>& registry() {
  static std::map<std::string, Callee> callees;
  return callees;
}

Callee registered(const std::string& name) {
  const std::lock_guard lock(registry_mutex);
  const auto entry = registry().find(name);
  if (entry == registry().end()) fail("no extern function is registered as '{}'", name);
  return entry->second;
}

void visit_call(Fields& fields, std::string& name, VarTypes& outputs) {
  fields("function", name);
  fields.list("outputs", outputs, [](Fields& own, VarType& type) {
    own("dtype", type.dtype);
    own("shape", type.shape);
  });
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

  Attributes attributes() const {
    if (callee_.name.empty()) fail("an extern function must be registered by name for its plan to be saved");
    std::string name = callee_.name;
    VarTypes outputs = outputs_;
    return Fields::write([&](Fields& fields) { visit_call(fields, name, outputs); });
  }

 private:
  Callee callee_;
  VarTypes outputs_;
};

}  // namespace

std::optional<Attributes> opr::save_extern_call(const Operator& op) {
  const auto* const call = dynamic_cast<const ExternCallOp*>(&op);
  return call ? std::optional(call->attributes()) : std::nullopt;
}

OperatorPtr opr::restore_extern_call(const Attributes& attributes) {
  std::string name;
  VarTypes outputs;
  Fields::read(attributes, [&](Fields& fields) { visit_call(fields, name, outputs); });
  if (const std::lock_guard lock(registry_mutex); !registry().contains(name))
    fail<Unsupported>("it needs the extern function '{}', which a program must register first", name);
  return std::make_shared<const ExternCallOp>(registered(name), std::move(outputs));
}

void register_extern_function(const std::string& name, ExternFunction function, const ExternTraits& traits) {
  if (!function) fail("the extern function '{}' is empty", name);
  const std::lock_guard lock(registry_mutex);
  registry()[name] = {std::move(function), traits, name};
}

SymbolVarArray opr::ExternCall::make(const std::string& name, const SymbolVarArray& inputs, VarTypes outputs,
                                     const OperatorNodeConfig& config) {
  return inlay::apply(std::make_shared<const ExternCallOp>(registered(name), std::move(outputs)), inputs,
                      config);
}

SymbolVarArray opr::ExternCall::make(ExternFunction function, const SymbolVarArray& inputs, VarTypes outputs,
                                     const OperatorNodeConfig& config) {
  Callee callee{std::move(function), {.may_retain_arguments = true}};
  return inlay::apply(std::make_shared<const ExternCallOp>(std::move(callee), std::move(outputs)), inputs,
                      config);
}

}  // namespace inlay

#include "inlay/runtime/computing_graph.h"

#include <algorithm>

#include "executable_impl.h"
#include "inlay/core/fail.h"
#include "inlay/exec/session_access.h"

namespace inlay {
namespace {

Session::Port port_of(const NamedVar& named) {
  return {named.name, named.var.dtype(), named.var.node()->type().shape};
}

/// One var may be listed twice under one name, as in some ONNX files.
void check_names(const std::vector<NamedVar>& vars, std::string_view kind) {
  std::map<std::string_view, const VarNode*> named;
  for (const auto& [name, var] : vars) {
    if (!var.node()) fail("the {} '{}' is an empty var", kind, name);
    if (named.emplace(name, var.node()).first->second != var.node())
      fail("two {}s have the name '{}'", kind, name);
  }
}

}  // namespace

std::shared_ptr<ComputingGraph> ComputingGraph::make() {
  return std::shared_ptr<ComputingGraph>(new ComputingGraph);
}

std::unique_ptr<AsyncExecutable> ComputingGraph::compile(const OutputSpec& outputs,
                                                         const CallerBuffers& buffers) {
  auto compilation = Compilation::make(shared_from_this(), weights_, outputs, buffers);
  std::unique_ptr<AsyncExecutable> executable(new AsyncExecutable);
  executable->impl_ = std::make_unique<AsyncExecutable::Impl>(*executable, std::move(compilation));
  exec::Executor& executor = executable->impl_->executor;
  GraphAccess::set_locator(*this, executable->impl_.get(),
                           [&executor](const VarNode& var) { return executor.locate(var); });
  options_.allocate_static_mem_after_graph_compile ? executor.allocate_arenas() : executor.plan_if_possible();
  return executable;
}

Session ComputingGraph::compile_session(const std::vector<NamedVar>& inputs,
                                        const std::vector<NamedVar>& outputs) {
  check_names(inputs, "input");
  check_names(outputs, "output");
  CallerBuffers buffers;
  for (const NamedVar& output : outputs) buffers.outputs.push_back(output.var);
  auto compilation = Compilation::make(shared_from_this(), weights_, {}, buffers);
  exec::Ports ports;
  for (const NamedVar& input : inputs) {
    ports.input_places.push_back(compilation->input_index(input.var));
    ports.inputs.push_back(port_of(input));
  }
  for (const NamedVar& output : outputs) {
    ports.output_places.push_back(compilation->output_index(output.var));
    ports.outputs.push_back(port_of(output));
  }
  return SessionAccess::make(std::move(compilation), std::move(ports), this);
}

}  // namespace inlay

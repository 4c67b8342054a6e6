#include "inlay/runtime/computing_graph.h"

#include <algorithm>

#include "executable_impl.h"
#include "inlay/core/fail.h"
#include "inlay/exec/session_access.h"
#include "last_position.h"
#include "state_links.h"

namespace inlay {
namespace {

Session::Port port_of(const NamedVar& named, size_t number) {
  return {named.name, named.var.dtype(), named.var.node()->type().shape, number};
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
  if (!options_.state.empty() || !options_.last_position.empty())
    fail("the options `state` and `last_position` go by names, and so need compile_session");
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
  const std::vector<StateLink> links = link_states(options_.state, inputs, outputs);
  const auto is_state_output = [&](size_t number) {
    return std::ranges::any_of(
        links, [&](const StateLink& link) { return outputs[link.output].name == outputs[number].name; });
  };
  std::vector<plan::StateVars> states;
  for (const auto& [output, input] : links)
    states.push_back({inputs[input].var.node(), outputs[output].var.node()});

  const std::vector<NamedVar> given = take_last_positions(outputs, options_.last_position, links);
  exec::Ports ports;
  CallerBuffers buffers;
  for (size_t number = 0; number < outputs.size(); ++number) {
    if (is_state_output(number)) continue;
    buffers.outputs.push_back(given[number].var);
    ports.outputs.push_back(port_of(given[number], number));
  }
  auto compilation = Compilation::make(shared_from_this(), weights_, {}, buffers, states);
  for (const SymbolVar output : buffers.outputs)
    ports.output_places.push_back(compilation->output_index(output));
  for (size_t number = 0; number < inputs.size(); ++number) {
    if (std::ranges::count(states, inputs[number].var.node(), &plan::StateVars::input) > 0) continue;
    ports.input_places.push_back(compilation->input_index(inputs[number].var));
    ports.inputs.push_back(port_of(inputs[number], number));
  }
  for (const exec::Signature::State& state : compilation->signature().states) {
    const size_t number = links[ports.states.size()].input;
    ports.states.push_back(port_of(inputs[number], number));
    ports.states.back().dtype = compilation->signature().inputs[state.input].dtype;
  }
  return SessionAccess::make(std::move(compilation), std::move(ports), this);
}

}  // namespace inlay

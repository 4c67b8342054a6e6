#include <set>

#include "inlay/core/fail.h"
#include "inlay/exec/loop.h"
#include "passes.h"
#include "size_rules.h"

namespace inlay::plan {

Program choose_kernels(Program program, int threads) {
  std::erase_if(program.nodes, [](const Node& node) { return as<ConstantSource>(node.op) != nullptr; });
  std::set<std::string> missing;
  for (Node& node : program.nodes) {
    if (!is_operator(node) || program.is_late(node)) continue;
    const VarTypes inputs = program.types_of(node.inputs);
    const VarTypes outputs = program.types_of(node.outputs);
    node.kernel = exec::make_step_kernel({node.op, inputs, outputs, threads}, node.comp_node, *program.cpu);
    if (!node.kernel)
      missing.insert(
          fmt::format("{} of {}", node.op->name(), (inputs.empty() ? outputs : inputs)[0].dtype.name()));
  }
  std::string list;
  for (const std::string& kernel : missing) list += (list.empty() ? "" : ", ") + kernel;
  if (!list.empty()) fail<Unsupported>("there is no kernel for {}", list);
  return program;
}

std::optional<mem::Chunk> scratch_of(const Node& node, const GraphOptions& options) {
  return mem::scratch_of(node, size_rules(options));
}

Draft complete_steps(Draft draft, const GraphOptions& options) {
  for (size_t index = 0; index < draft.steps.size(); ++index) {
    const Node& node = draft.program.nodes[index];
    DraftStep& step = draft.steps[index];
    if (!is_operator(node)) continue;
    if (draft.storage.bindings[node.outputs[0]].kind == mem::Binding::Kind::kView) continue;
    step.kernel = node.kernel;
    step.is_late = !node.kernel;
    if (std::optional<mem::Chunk> scratch = scratch_of(node, options)) {
      scratch->first_step = index;
      scratch->end_step = index + 1;
      step.workspace = draft.storage.chunks.size();
      draft.storage.chunks.push_back(*scratch);
    }
  }
  return draft;
}

}  // namespace inlay::plan

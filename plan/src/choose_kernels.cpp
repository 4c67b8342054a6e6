#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/kernel_choice.h"
#include "passes.h"

namespace inlay::plan {
namespace {

bool runs_a_kernel(const Plan& plan, const Node& node) {
  return !as<Source>(node.op) && !as<SinkOp>(node.op) &&
         plan.storage.bindings[node.outputs[0]].kind != mem::Binding::Kind::kView;
}

}  // namespace

Plan choose_kernels(Plan plan, const Backend& cpu, BoundMethod bound_method) {
  std::set<std::string> missing;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Node& node = plan.program.nodes[index];
    Step& step = plan.steps[index];
    if (!runs_a_kernel(plan, node)) continue;
    step.is_late = plan.program.is_late(node);
    if (step.is_late) continue;

    const VarTypes inputs = plan.program.types_of(node.inputs);
    const VarTypes outputs = plan.program.types_of(node.outputs);
    step.kernel = choose_kernel({node.op, inputs, outputs, plan.threads}, node.comp_node, cpu);
    if (!step.kernel) {
      missing.insert(
          fmt::format("{} of {}", node.op->name(), (inputs.empty() ? outputs : inputs)[0].dtype.name()));
      continue;
    }
    const Dim workspace = step.kernel->workspace_bytes();
    if (workspace == 0) continue;
    const std::optional<size_t> size = upper_bound({&workspace, 1}, bound_method);
    step.workspace = plan.storage.chunks.size();
    plan.storage.chunks.push_back({.storage = size ? mem::StorageClass::kStatic : mem::StorageClass::kDynamic,
                                   .comp_node = node.comp_node,
                                   .size = size,
                                   .alignment = alignof(std::max_align_t),
                                   .first_step = index,
                                   .end_step = index + 1});
  }
  std::string list;
  for (const std::string& kernel : missing) list += (list.empty() ? "" : ", ") + kernel;
  if (!list.empty()) fail<Unsupported>("there is no kernel for {}", list);
  return plan;
}

}  // namespace inlay::plan

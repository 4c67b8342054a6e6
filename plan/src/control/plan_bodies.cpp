// Plans each body once, on its own, and gives its step the scratch that the body's arena needs.

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"
#include "late_planner.h"
#include "tiling/fit_budget.h"

namespace inlay::plan {
namespace {

GraphOptions options_for_body(GraphOptions options, CompNode comp_node) {
  options.default_comp_node = comp_node;
  options.insert_copies = true;
  options.sweep = false;
  options.after_pass = nullptr;
  return options;
}

Draft fit_body(Draft plain, GraphOptions options, const Planning& planning) {
  const LayOut finish = [&](Program nodes) { return lay_out_trial(std::move(nodes), options); };
  if (!planning.wants_least_bodies) return fit_budget(std::move(plain), options, planning.cache, finish);
  try {
    options.memory_budget = 0;
    return fit_budget(plain, options, planning.cache, finish);
  } catch (const NotEnoughMemory& refusal) {
    options.memory_budget = refusal.needed_bytes();
    return fit_budget(std::move(plain), options, planning.cache, finish);
  }
}

exec::Body plan_body(const opr::Body& body, const GraphOptions& options, const Planning& planning) {
  exec::Body planned{body.call};
  if (body.open) planned.planner = make_late_planner(body.open, options, planning);
  if (!body.program) return planned;
  planning.has_planned_body = true;
  Program program = prune(*body.program);
  for (Node& node : program.nodes) node.comp_node = options.default_comp_node;
  exec::Plan plan =
      lower(fit_body(draft_folded(std::move(program), options, planning), options, planning), planning.cache)
          .plan;
  planned.schedule = std::make_shared<const exec::Schedule>(std::move(plan.schedule));
  planned.sources = std::move(plan.sources);
  return planned;
}

/// An input that no body reads need not be computed.
std::vector<InputUse> uses_of(const opr::ControlOp& op, const exec::Control& control, size_t input_count) {
  if (op.form().kind == ControlKind::kRest) return op.form().uses;
  std::vector<InputUse> uses(op.form().kind == ControlKind::kIf ? 1 : kFirstCarried + op.form().carried,
                             InputUse::kDeviceValue);
  uses.resize(input_count, InputUse::kShape);
  for (const exec::Body& body : control.bodies) {
    for (size_t i = 0; i < body.call.arguments.size(); ++i) {
      const ValueId id = body.schedule->inputs[i].value;
      // A body gets a state from the executor, not from its step.
      if (body.schedule->values[id].sharing != Sharing::kNone && !body.schedule->is_in_state(id))
        uses[body.call.arguments[i]] = InputUse::kDeviceValue;
    }
    for (const BodySymbol& symbol : body.call.symbols) uses[symbol.argument] = InputUse::kDeviceValue;
  }
  return uses;
}

void size_scratch(exec::Control& control, const opr::ControlOp::Form& form, const GraphOptions& options) {
  constexpr size_t kUnit = exec::Control::kSpareAlignment;
  for (const VarType& type : std::span(form.outputs).first(form.carried)) {
    const int64_t elements = type.has_known_shape() ? upper_bound(type.shape).value_or(0) : 0;
    control.spare_bytes.push_back((static_cast<size_t>(elements) * type.dtype.size() + kUnit - 1) / kUnit *
                                  kUnit);
  }
  size_t most = 0;
  for (const exec::Body& body : control.bodies) {
    if (!body.schedule || body.schedule->arenas.empty()) continue;
    const exec::Arena& arena = body.schedule->arenas[0];
    const bool is_aligned = arena.bytes == 0 || (!options.alignment && arena.alignment <= kUnit);
    most = std::max(most, arena.bytes + (is_aligned ? 0 : arena.alignment));
  }
  control.scratch_bytes = control.arena_offset() + most;
}

}  // namespace

Program plan_bodies(Program program, const GraphOptions& options, const Planning& planning) {
  for (Node& node : program.nodes) {
    const auto* const op = as<opr::ControlOp>(node.op);
    if (!op) continue;
    const GraphOptions inner = options_for_body(options, node.comp_node);
    exec::Control control;
    for (const opr::Body& body : op->bodies()) control.bodies.push_back(plan_body(body, inner, planning));
    size_scratch(control, op->form(), options);
    opr::ControlOp::Form form = op->form();
    form.uses = uses_of(*op, control, node.inputs.size());
    node.op = std::make_shared<const exec::ControlOp>(std::move(form), std::move(control));
  }
  return program;
}

}  // namespace inlay::plan

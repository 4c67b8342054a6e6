#include "inlay/exec/control.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "inlay/core/builtin_operator.h"
#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

class ScratchOnly final : public Kernel {
 public:
  explicit ScratchOnly(size_t bytes) : bytes_(bytes) {}

  Dim workspace_bytes() const override { return bytes_; }
  void run(KernelContext&) const override {
    fail<InternalError>("a step with bodies was run as a plain one");
  }

 private:
  size_t bytes_;
};

const Value& holder_of(const Plan& outer, const Step& step, const WeightInput& weight) {
  return outer.schedule.values[step.inputs[weight.input]];
}

}  // namespace

size_t Control::arena_offset() const {
  return std::accumulate(spare_bytes.begin(), spare_bytes.end(), size_t{0});
}

std::span<const Body> bodies_of(const Step& step) {
  const auto* const op = as<ControlOp>(step.op);
  return op ? op->control().bodies : std::span<const Body>();
}

std::optional<size_t> late_weight_bytes(const Schedule& schedule) {
  size_t total = 0;
  bool has_any = false;
  for (const Step& step : schedule.steps) {
    for (const Body& body : bodies_of(step)) {
      const std::optional<size_t> inner = body.schedule ? late_weight_bytes(*body.schedule) : std::nullopt;
      has_any = has_any || inner || body.is_planned_late();
      total += body.is_planned_late() ? body.planner->weight_bytes() : inner.value_or(0);
    }
  }
  return has_any ? std::optional(total) : std::nullopt;
}

bool is_checked_by_branches(const Schedule& schedule, ValueId id) {
  for (const Step& step : schedule.steps) {
    if (std::ranges::count(step.inputs, id) == 0) continue;
    const auto* const op = as<ControlOp>(step.op);
    if (!op || op->form().kind != ControlKind::kIf || step.inputs[0] == id) return false;
    for (const Body& body : op->control().bodies) {
      for (size_t i = 0; body.schedule && i < body.call.arguments.size(); ++i) {
        const bool has_bytes =
            body.schedule->values[body.schedule->inputs[i].value].sharing != Sharing::kNone;
        if (step.inputs[body.call.arguments[i]] == id && !has_bytes) return false;
      }
    }
  }
  return schedule.values[id].sharing != Sharing::kNone;
}

Plan body_plan(const Plan& outer, const Step& step, const Body& body) {
  Plan plan{*body.schedule};
  Schedule& schedule = plan.schedule;
  std::map<WeightId, WeightId> ids;
  for (const WeightInput& weight : body.weights) {
    const Value& holder = holder_of(outer, step, weight);
    const WeightId outer_id = holder.weight.value();
    const auto [entry, is_new] = ids.try_emplace(outer_id, schedule.weights.size());
    if (is_new) {
      schedule.weights.push_back(outer.schedule.weights[outer_id]);
      plan.sources.push_back(outer.sources[outer_id]);
    }
    Value& value = schedule.values[weight.value];
    value.weight = entry->second;
    value.transposes_weight = holder.transposes_weight;
    if (value.sharing != Sharing::kNone)
      schedule.chunks[value.chunk].size = schedule.weights[entry->second].held_layout().span().dist_byte();
  }
  return plan;
}

std::shared_ptr<const Schedule> without_weights(Schedule schedule) {
  schedule.weights = {};
  for (Value& value : schedule.values) {
    value.weight.reset();
    value.transposes_weight = false;
  }
  return std::make_shared<const Schedule>(std::move(schedule));
}

void for_each_body_plan(const Plan& plan, const std::function<void(const Plan&)>& visit) {
  for (const Step& step : plan.schedule.steps) {
    for (const Body& body : bodies_of(step)) {
      if (body.schedule) visit(body_plan(plan, step, body));
    }
  }
}

void edit_body_plans(Plan& plan, const std::function<void(Plan&)>& edit) {
  for (Step& step : plan.schedule.steps) {
    const auto* const op = as<ControlOp>(step.op);
    if (!op) continue;
    Control control = op->control();
    for (Body& body : control.bodies) {
      if (!body.schedule) continue;
      Plan inner = body_plan(plan, step, body);
      edit(inner);
      for (const WeightInput& weight : body.weights) {
        const WeightId from = inner.schedule.values[weight.value].weight.value();
        const WeightId to = holder_of(plan, step, weight).weight.value();
        plan.schedule.weights[to] = inner.schedule.weights[from];
        plan.sources[to] = inner.sources[from];
      }
      body.schedule = without_weights(std::move(inner.schedule));
    }
    step.op = std::make_shared<const ControlOp>(op->form(), std::move(control));
  }
}

std::unique_ptr<Kernel> make_control_kernel(const ControlOp& op) {
  return std::make_unique<ScratchOnly>(op.control().scratch_bytes);
}

}  // namespace inlay::exec

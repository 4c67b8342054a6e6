#include "inlay/report/json.h"

#include <nlohmann/json.hpp>

#include "inlay/report/report.h"
#include "peak.h"
#include "process.h"
#include "trade_off.h"

namespace inlay::report {
namespace {

Json arena_object(const PlanSummary::Arena& arena) {
  Json alive = Json::array();
  for (const LiveTensor& tensor : alive_at_peak(arena)) {
    alive.push_back({{"name", tensor.var->name}, {"type", tensor.var->type}, {"bytes", tensor.bytes}});
  }
  return {{"comp_node", arena.comp_node.to_string()},
          {"bytes", arena.bytes},
          {"lower_bound_bytes", arena.lower_bound_bytes},
          {"alignment", arena.alignment},
          {"peak_step", arena.peak_step},
          {"alive_at_peak", std::move(alive)}};
}

Json estimate_object(const MemoryEstimate& estimate) {
  const std::optional<double> percentage = estimate.percentage();
  return {{"unplanned_count", estimate.unplanned.count},
          {"unplanned_bytes", estimate.unplanned.bytes},
          {"planned_count", estimate.planned.count},
          {"planned_bytes", estimate.planned.bytes},
          {"percentage", percentage ? Json(*percentage) : Json()},
          {"unknown_count", estimate.unknown_count}};
}

}  // namespace

Json to_json_object(const PlanSummary::TradeOff& trade_off) {
  return {{"arena_bytes", trade_off.arena_bytes},
          {"relative_time", trade_off.relative_time},
          {"loops", trade_off.loops},
          {"recomputed", trade_off.recomputed}};
}

Json to_json_object(const PlanSummary& plan) {
  Json arenas = Json::array();
  for (const PlanSummary::Arena& arena : plan.arenas) arenas.push_back(arena_object(arena));
  Json dynamic = Json::array();
  for (const PlanSummary::DynamicTensor& tensor : plan.dynamic_tensors) {
    dynamic.push_back({{"name", tensor.var.name}, {"type", tensor.var.type}, {"reason", tensor.reason}});
  }
  Json object = {{"arena_bytes", plan.arena_bytes},
                 {"lower_bound_bytes", plan.lower_bound_bytes},
                 {"no_reuse_bytes", plan.no_reuse_bytes},
                 {"weight_bytes", plan.weight_bytes},
                 {"io_bytes", plan.io_bytes},
                 {"dynamic_tensors", plan.dynamic_tensors.size()},
                 {"plan_ms", plan.plan_ms},
                 {"steps", plan.steps.size()},
                 {"arenas", std::move(arenas)},
                 {"dynamic", std::move(dynamic)},
                 {"estimate", estimate_object(plan.estimate)}};
  if (has_device(plan)) {
    object["host_steps"] = plan.host_steps.size();
    object["on_host"] = Json::array();
    for (const auto& [step, copies, bytes] : plan.host_steps) {
      object["on_host"].push_back({{"step", step},
                                   {"name", plan.steps[step].name},
                                   {"op", plan.steps[step].op},
                                   {"copies", copies},
                                   {"copied_bytes", bytes}});
    }
  }
  // The summary's own figure for the arenas stands.
  const Json process = to_json_object(plan.process, plan);
  object.insert(process.begin(), process.end());
  for (const PlanSummary::Process& choice : plan.memory_sweep)
    object["memory_sweep"].push_back(to_json_object(choice, plan));
  if (is_traded(plan.trade_off)) object["trade_off"] = to_json_object(plan.trade_off);
  for (const PlanSummary::TradeOff& choice : plan.sweep) object["sweep"].push_back(to_json_object(choice));
  return object;
}

std::string serialise(const Json& value) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string to_json(const PlanSummary& plan) { return serialise(to_json_object(plan)); }

}  // namespace inlay::report

// Kernels rely on what their operators' inference has checked, so a loaded plan is inferred again.

#include <algorithm>
#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/dim_table.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "inlay/exec/verify.h"
#include "plan_file.h"

namespace inlay::exec {
namespace {

bool is_same_window(const std::optional<InputWindow>& a, const std::optional<InputWindow>& b) {
  if (!a || !b) return !a && !b;
  return std::tie(a->axis, a->step, a->first, a->last, a->divisor) ==
         std::tie(b->axis, b->step, b->first, b->last, b->divisor);
}

bool is_offered(const Stage& stage, const VarTypes& operands, const VarType& result) {
  // A view's split follows from the view, and its tiles are checked against their buffers as they run.
  if (stage.op->forwarding(operands, {&result, 1}).view) return true;
  return stage.result != StageResult::kView &&
         std::ranges::any_of(stage.op->splits(operands, {&result, 1}), [&](Split offer) {
           offer.windows.resize(operands.size());
           return offer.along == stage.split.along &&
                  std::ranges::equal(offer.windows, stage.split.windows, is_same_window);
         });
}

class TypeChecker {
 public:
  explicit TypeChecker(Plan& plan) : plan_(plan) {
    for (const Requirement& requirement : plan.schedule.requirements) known_.insert(key_of(requirement));
  }

  void check(const Step& step) {
    const VarTypes inputs = plan_.types_of(step.inputs);
    compare(*step.op, step.name, inputs, plan_.types_of(step.outputs), step.kind == Step::Kind::kLate);
    const auto* const op = as<LoopOp>(step.op);
    if (!op) return;
    const Loop& loop = op->loop();
    for (size_t index = 0; index < loop.stages.size(); ++index)
      check_stage(loop.stages[index], loop.innermost(index), loop.operand_types(loop.stages[index], inputs));
  }

 private:
  using Key = std::tuple<Requirement::Relation, int64_t, uint32_t, int64_t, uint32_t>;

  void check_stage(const Stage& stage, const Stage& innermost, const VarTypes& operands) {
    compare(*stage.op, stage.name, operands, {stage.type}, false);
    expect_sound(is_offered(stage, operands, stage.type) &&
                     (&innermost == &stage || is_offered(innermost, operands, stage.type)),
                 "a stage is tiled in a way that its operator does not offer");
    InferContext context({});
    context.require_at_least(stage.most_rows, count_rows(stage, operands), "a loop's rows");
    if (&innermost != &stage) {
      // An inner loop's kernels are not told where the outer tile lies.
      expect_sound(!as<CustomOperator>(stage.op), "an inner loop runs a user's operator");
      context.require_at_least(innermost.most_rows, count_rows(innermost, full_tile_types(stage, operands)),
                               "an inner loop's rows");
      for (size_t i = 0; i < operands.size(); ++i) {
        if (const std::optional<InputWindow>& window = stage.split.windows[i]) {
          context.require_equal(operands[i].shape[window->axis] * window->divisor,
                                count_rows(stage, operands) * window->step, "an outer loop's rows");
        }
      }
    }
    require(context.requirements());
  }

  Key key_of(const Requirement& requirement) {
    const DimRef left = numbered_.add(requirement.left);
    const DimRef right = numbered_.add(requirement.right);
    return {requirement.relation, left.constant, left.expression, right.constant, right.expression};
  }

  void require(const std::vector<Requirement>& requirements) {
    for (const Requirement& requirement : requirements) {
      // A late step checks for itself what depends on data.
      if (requirement.left.is_unknown() || requirement.right.is_unknown()) continue;
      if (known_.insert(key_of(requirement)).second) plan_.schedule.requirements.push_back(requirement);
    }
  }

  /// Another release may write an extent in another form, so symbolic ones are compared before each run.
  void compare(const Operator& op, std::string_view name, const VarTypes& inputs, const VarTypes& planned,
               bool is_late) {
    const Inferred inferred = infer_outputs(op, inputs, name);
    require(inferred.requirements);
    expect_sound(inferred.outputs.size() == planned.size(), "a step has the wrong number of results");
    InferContext context({});
    for (size_t i = 0; i < planned.size(); ++i) {
      const VarType& type = inferred.outputs[i];
      if (type.dtype != planned[i].dtype || type.rank() != planned[i].rank() ||
          (!is_late && type.has_known_shape() != planned[i].has_known_shape())) {
        fail("its schedule is damaged: '{}' gives {}, but was planned as {}", name, type.to_string(),
             planned[i].to_string());
      }
      for (size_t axis = 0; axis < type.rank(); ++axis) {
        if (!type.shape[axis].is_unknown() && !planned[i].shape[axis].is_unknown() &&
            type.shape[axis] != planned[i].shape[axis])
          context.require_equal(type.shape[axis], planned[i].shape[axis], "the inferred and planned extents");
      }
    }
    require(context.requirements());
  }

  Plan& plan_;
  DimTableWriter numbered_;
  std::set<Key> known_;
};

}  // namespace

void for_each_packed_read(
    const Plan& plan,
    const std::function<void(const Step&, const KernelRequest&, size_t input, ValueId weight)>& visit) {
  for (const Step& step : plan.schedule.steps) {
    if (as<ControlOp>(step.op)) continue;
    const auto* const op = as<LoopOp>(step.op);
    for (size_t i = 0; step.op && !op && i < step.inputs.size(); ++i) {
      if (plan.schedule.packing_of(step.inputs[i]))
        visit(step, StepRequest(plan, step).get(), i, step.inputs[i]);
    }
    if (!op) continue;
    for_each_kernel_stage(op->loop(), plan.types_of(step.inputs), [&](const KernelStage& found) {
      const Stage& stage = found.stage;
      if (stage.packed_tiles.empty()) return;
      const std::vector<Rows> tiles = found.packed_rows(stage.packed_operand);
      for (size_t i = 0; i < tiles.size(); ++i) {
        const VarTypes types = found.types_for(tiles[i]);
        visit(step, {stage.op, std::span(types).first(found.operands.size()), {&types.back(), 1}},
              stage.packed_operand, step.inputs[stage.packed_tiles[i].input]);
      }
    });
  }
}

void check_types(Plan& plan) {
  TypeChecker checker(plan);
  for (const Step& step : plan.schedule.steps) {
    if (step.op) checker.check(step);
  }
  edit_body_plans(plan, check_types);
}

namespace {

void check_offers(const Plan& plan, const CpuBackend& cpu) {
  for_each_packed_read(plan, [&](const Step& step, const KernelRequest& request, size_t input, ValueId id) {
    expect_sound(
        abilities_of(step.comp_node, cpu).reads_packed(request, input, plan.schedule.packing_of(id).value()),
        "a weight is packed in an order that its reader does not take");
  });
  for (const Step& step : plan.schedule.steps) {
    for (const ValueId id : step.outputs) {
      expect_sound(
          plan.schedule.values[id].sharing != Sharing::kViewIfPossible || plan.forwarding(step, cpu).view,
          "a value is a view that its operator does not offer");
    }
  }
  for_each_body_plan(plan, [&](const Plan& body) { check_offers(body, cpu); });
}

}  // namespace

void check_memory(const Plan& plan, const CpuBackend& cpu) {
  check_offers(plan, cpu);
  verify_plan(plan, cpu);
}

}  // namespace inlay::exec

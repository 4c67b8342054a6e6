#pragma once

// Branches, loops and the rest of a graph after a data-dependent shape, as steps of a schedule.
//
// A body is a schedule of its own. Its arena lies in the step's scratch, which the branches of an `if` thus
// share. A body owns no weights: they are further inputs of the step, and so are held, streamed and saved
// like any others.
//
//   scratch:  | spare for carried value 0 | spare for 1 | ... | the body's arena |

#include <functional>
#include <memory>
#include <vector>

#include "inlay/core/control.h"
#include "inlay/exec/loaded_plan.h"

namespace inlay::exec {

/// Plans a body during the run, for the shapes that it then has. Any thread may use it.
class LatePlanner {
 public:
  virtual ~LatePlanner() = default;

  /// The process under a memory limit.
  struct Room {
    size_t limit = 0;
    /// What the process holds already, without the new plan.
    size_t held_bytes = 0;
    /// Frees the last plan's weights, which are not among those bytes. For before a search.
    std::function<void()> make_room;
  };

  /// By input of any of its plans, the input of the step that it gets.
  virtual std::span<const size_t> arguments() const = 0;
  /// Calls of the step with equal keys have the same plan.
  virtual void write_key(const KernelContext& call, std::vector<int64_t>& key) const = 0;
  /// The plan holds its own weights. It is cached unless there is a `room`.
  virtual std::shared_ptr<LoadedPlan> plan_for(const std::vector<int64_t>& key, const KernelContext& call,
                                               WeightCache& weights, const Room* room) = 0;
  /// The bytes of the constants that the body reads.
  virtual size_t weight_bytes() const = 0;
};

/// A value of a body that is a weight, and the input of the step that has it.
struct WeightInput {
  ValueId value = 0;
  size_t input = 0;
};

struct Body {
  BodyCall call;
  /// Null if the call fails, or if only `planner` can tell.
  std::shared_ptr<const Schedule> schedule;
  std::vector<WeightInput> weights;
  /// Plans the body if there is no `schedule`, or for sizes that `schedule` does not admit. May be null.
  std::shared_ptr<LatePlanner> planner;
  /// Until the step is lowered, the schedule has weights of its own, and these are their sources.
  std::vector<WeightSource> sources;

  bool is_planned_late() const { return planner && !schedule; }
};

struct Control {
  std::vector<Body> bodies;
  /// By carried value, the size of a second buffer: iterations write to it and to the step's output in turn.
  /// Each is a multiple of `kSpareAlignment`.
  std::vector<size_t> spare_bytes;
  size_t scratch_bytes = 0;

  static constexpr size_t kSpareAlignment = 64;
  size_t arena_offset() const;
};

class ControlOp final : public ControlOperator {
 public:
  ControlOp(Form form, Control control) : ControlOperator(std::move(form)), control_(std::move(control)) {}
  const Control& control() const { return control_; }

 private:
  Control control_;
};

/// Empty unless the step is an `if`, a `while` or a `rest`.
std::span<const Body> bodies_of(const Step& step);
/// The weights' bytes of the bodies, at any depth, that are planned during the run. Absent if there is no
/// such body.
std::optional<size_t> late_weight_bytes(const Schedule& schedule);

/// Whether each use of the value is in a branch that compares its shape with the planned one.
bool is_checked_by_branches(const Schedule& schedule, ValueId id);

/// The body's schedule as a plan of its own, with the weights that the step holds for it.
Plan body_plan(const Plan& outer, const Step& step, const Body& body);
/// The schedule of such a plan, as a `Body` holds it.
std::shared_ptr<const Schedule> without_weights(Schedule schedule);
/// Visits the plans of the bodies that this plan's own steps have.
void for_each_body_plan(const Plan& plan, const std::function<void(const Plan&)>& visit);
/// The same, but keeps what `edit` does to their requirements and to their weights' packings.
void edit_body_plans(Plan& plan, const std::function<void(Plan&)>& edit);

/// A kernel that only states the step's scratch. Executors share kernels but not a body's tensors, so each
/// runs the step with an object of its own, from `make_control_run`.
std::unique_ptr<Kernel> make_control_kernel(const ControlOp& op);

}  // namespace inlay::exec

#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "inlay/core/allocation_meter.h"
#include "inlay/core/events.h"
#include "inlay/core/graph_access.h"
#include "inlay/exec/plan_source.h"
#include "inlay/exec/states.h"

namespace inlay::exec {

class Arenas;
class Bindings;
class Dispatcher;
class Frame;

/// Runs the plans of one source: it chooses the plan for the inputs, announces it, binds it and runs it. Its
/// calls are those of `AsyncExecutable`, with inputs and outputs by their places in the signature.
class Executor {
 public:
  /// `identity` is what the events about a run say of it.
  explicit Executor(std::shared_ptr<PlanSource> source, const event::ExecutableEvent& identity = {});
  /// Waits for a run in progress, and drops its error.
  ~Executor();

  const std::shared_ptr<PlanSource>& source() const { return source_; }

  void bind_input(size_t index, const HostTensorND& tensor);
  void bind_output(size_t index, const HostTensorND& buffer);
  void set_arena(CompNode comp_node, void* block, size_t bytes);

  /// Plans now if the inputs' shapes are known, and announces nothing.
  void plan_if_possible();
  /// The plan for the present inputs, after its round of events.
  const Plan& announced_plan() { return announce_plan(false); }
  /// Of that plan, with what earlier plans still hold.
  PlanSummary summary();
  /// `release` is called under a memory limit, before the plan for other shapes takes the present one's
  /// place.
  void on_release(std::function<void()> release) { release_ = std::move(release); }
  void allocate_arenas();
  /// The signature with the present plan's dims fixed, so that it admits no other plan.
  Signature signature_of_plan();
  /// The present plan; or, if a part of that is left to the run, one like it that needs no planner.
  Plan plan_to_save();

  void execute();
  void run();
  void wait();
  /// May be called from any thread at any time.
  void cancel() { is_cancelled_ = true; }
  /// Waits for a run in progress, and drops its error.
  void abandon_run();

  /// Not during a run.
  States& states();
  /// One that starts from nothing has the shape that goes with the present inputs.
  HostTensorND read_state(size_t index);
  /// Makes the last run's results the states. Until then they are as after a run that failed.
  void commit_states();

  std::optional<TensorShape> output_shape(size_t index);
  HostTensorND output(size_t index);
  void release_outputs();
  /// May be called from any thread at any time.
  std::optional<VarLocation> locate(const VarNode& var) const;

 private:
  /// `for_run` checks all inputs too.
  void select_plan(bool for_run);
  /// Frees all of the present plan but its weights.
  void release_plan();
  PlanSummary::Process process();
  const Plan& announce_plan(bool for_run);
  /// False if a receiver rejects the plan.
  bool announce();
  void set_frame_dims();
  /// Changes to a plan for the present dims alone. False if there is none.
  bool select_fixed_plan();
  void begin_run();
  /// Ends the run, and rethrows `error` or else a queue's.
  void finish_run(std::exception_ptr error);

  template <class Event>
  void signal() const {
    source_->events().signal(Event{identity_});
  }

  std::shared_ptr<PlanSource> source_;
  event::ExecutableEvent identity_;
  std::unique_ptr<Bindings> bindings_;
  std::unique_ptr<Arenas> arenas_;
  States states_;

  std::function<void()> release_;
  /// For the tensors outside the plan. Null without a memory limit.
  std::shared_ptr<AllocationMeter> meter_;

  DimValues dims_;
  /// The latest dims that broke a requirement of the symbolic plan, and so got a plan of their own.
  std::optional<DimValues> exceptional_dims_;
  std::vector<int64_t> key_;
  std::vector<int64_t> wanted_key_;
  /// These three are null until the first plan.
  std::shared_ptr<LoadedPlan> plan_;
  std::shared_ptr<Frame> frame_;
  std::unique_ptr<Dispatcher> dispatcher_;
  /// The plan that ran last, held until the next has its weights, so that they are not packed again.
  std::shared_ptr<LoadedPlan> last_loaded_;
  /// Guards `frame_` itself against vars that ask where they are from another thread.
  mutable std::mutex frame_mutex_;

  std::atomic<bool> is_cancelled_ = false;
  bool is_announced_ = false;
  bool is_running_ = false;
  bool has_results_ = false;
  /// True while the caller's own code runs inside a call, where it must not start or await a run.
  bool is_dispatching_ = false;
};

}  // namespace inlay::exec

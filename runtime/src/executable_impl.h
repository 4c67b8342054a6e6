#pragma once

#include <memory>

#include "dispatcher.h"
#include "inlay/runtime/executable.h"

namespace inlay {

/// The life of an executable: choosing a plan, announcing it, binding it and running it.
class AsyncExecutable::Impl {
 public:
  Impl(AsyncExecutable& owner, std::shared_ptr<Compilation> compilation);
  ~Impl();

  const std::shared_ptr<Compilation>& compilation() const { return compilation_; }
  Bindings& bindings() { return bindings_; }

  /// What `compile` does besides extracting the program.
  void start_as_latest();
  void execute();
  void run();
  void wait();

  /// The plan for the present inputs, after its round of events. `for_run` checks all inputs too.
  const plan::Plan& announced_plan(bool for_run);
  void set_arena(CompNode comp_node, void* block, size_t bytes);
  std::optional<TensorShape> output_shape(SymbolVar output);
  HostTensorND output(SymbolVar output);

 private:
  void select_plan(bool for_run);
  /// False if a receiver rejects the plan.
  bool announce();
  void set_frame_dims();
  /// Changes to a plan for the present dims alone. False if those are wrong for the graph itself.
  bool select_fixed_plan();
  void begin_run();
  /// Ends the run, and rethrows `error` or else a queue's.
  void finish_run(std::exception_ptr error);

  template <class Event>
  void signal() const {
    compilation_->graph().event().signal(Event{{&compilation_->graph(), &owner_}});
  }

  AsyncExecutable& owner_;
  std::shared_ptr<Compilation> compilation_;
  Bindings bindings_;
  Arenas arenas_;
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
  std::mutex frame_mutex_;

  bool is_announced_ = false;
  bool is_running_ = false;
  bool has_results_ = false;
  /// True while the caller's own code runs inside a call, where it must not start or await a run.
  bool is_dispatching_ = false;
};

}  // namespace inlay

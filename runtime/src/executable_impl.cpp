#include "executable_impl.h"

#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/events.h"
#include "inlay/core/fail.h"

namespace inlay {
namespace {

// Receivers that never accept a plan would otherwise hang the caller.
constexpr int kMaxRounds = 1000;

}  // namespace

AsyncExecutable::Impl::Impl(AsyncExecutable& owner, std::shared_ptr<Compilation> compilation)
    : owner_(owner), compilation_(std::move(compilation)), bindings_(*compilation_) {}

AsyncExecutable::Impl::~Impl() {
  if (is_running_) dispatcher_->drain();
  GraphAccess::retire_locator(compilation_->graph(), this);
}

void AsyncExecutable::Impl::start_as_latest() {
  GraphAccess::set_locator(compilation_->graph(), this, [this](const VarNode& var) {
    const std::lock_guard lock(frame_mutex_);
    return frame_ ? frame_->locate(var) : std::nullopt;
  });
  if (compilation_->options().allocate_static_mem_after_graph_compile) {
    arenas_.reserve(announced_plan(false));
  } else if (compilation_->shapes().can_plan(bindings_.inputs())) {
    select_plan(false);
  }
}

void AsyncExecutable::Impl::select_plan(bool for_run) {
  const InputShapes& shapes = compilation_->shapes();
  if (for_run) {
    shapes.solve_for_run(bindings_.inputs(), dims_);
  } else {
    shapes.solve_for_plan(bindings_.inputs(), dims_);
  }
  const bool fixes_all = exceptional_dims_ == dims_;
  shapes.write_key(bindings_.inputs(), dims_, fixes_all, wanted_key_);
  if (plan_ && wanted_key_ == key_) return;

  wait();
  std::shared_ptr<LoadedPlan> plan =
      compilation_->plan_for(wanted_key_, bindings_.inputs(), dims_, fixes_all);
  auto frame = std::make_shared<Frame>(plan);
  dispatcher_ = std::make_unique<Dispatcher>(*compilation_, *frame);
  {
    const std::lock_guard lock(frame_mutex_);
    frame_.swap(frame);
  }
  plan_ = std::move(plan);
  key_ = wanted_key_;
  is_announced_ = has_results_ = false;
  if (compilation_->take_first_order()) signal<event::CompSeqOrderDetermined>();
}

bool AsyncExecutable::Impl::announce() {
  EventBus& events = compilation_->graph().event();
  const std::shared_ptr<LoadedPlan> announced = plan_;
  bool rejected = false;
  for (const plan::Arena& arena : announced->plan().arenas) {
    bool need_realloc = false;
    events.signal(event::StaticMemAlloc{&need_realloc, arena.comp_node, arena.bytes});
    rejected = rejected || need_realloc;
  }
  events.signal(event::StaticMemAlloc{nullptr, {}, 0});
  return !rejected;
}

const plan::Plan& AsyncExecutable::Impl::announced_plan(bool for_run) {
  for (int round = 0; round < kMaxRounds; ++round) {
    select_plan(for_run);
    if (is_announced_) return plan_->plan();
    // Set first, so that a receiver may ask for the summary or supply an arena.
    is_announced_ = true;
    try {
      is_announced_ = announce();
    } catch (...) {
      is_announced_ = false;
      throw;
    }
  }
  fail("receivers of StaticMemAlloc rejected {} plans in a row", kMaxRounds);
}

void AsyncExecutable::Impl::set_arena(CompNode comp_node, void* block, size_t bytes) {
  wait();
  const bool can_plan = compilation_->shapes().can_plan(bindings_.inputs());
  if (can_plan) select_plan(false);
  arenas_.adopt(comp_node, block, bytes, can_plan ? &plan_->plan() : nullptr);
}

void AsyncExecutable::Impl::set_frame_dims() {
  try {
    frame_->set_dims(dims_);
  } catch (const InvalidArgument& error) {
    if (!select_fixed_plan()) compilation_->blame_dims(error, dims_);
  }
}

// Some requirements only keep a symbolic plan simple, as that a reshape's entry is not 0.
bool AsyncExecutable::Impl::select_fixed_plan() {
  exceptional_dims_ = dims_;
  try {
    select_plan(true);
    frame_->set_dims(dims_);
    return true;
  } catch (const InvalidArgument&) {
    exceptional_dims_.reset();
    return false;
  }
}

void AsyncExecutable::Impl::begin_run() {
  wait();
  has_results_ = false;
  compilation_->check_files();
  do {
    announced_plan(true);
    set_frame_dims();
  } while (!is_announced_);
  arenas_.reserve(plan_->plan());
  plan_->load_weights(compilation_->weights());
  last_loaded_ = plan_;
  frame_->bind(arenas_, bindings_);
  signal<event::CompSeqExecBeforeStart>();
  is_running_ = is_dispatching_ = true;
}

void AsyncExecutable::Impl::finish_run(std::exception_ptr error) {
  std::exception_ptr queued = dispatcher_->drain();
  is_running_ = is_dispatching_ = false;
  // A kernel's error comes first, as a callback's may be no more than its consequence.
  if (queued) error = std::move(queued);
  has_results_ = !error;
  if (!error) return signal<event::CompSeqExecFinished>();
  frame_->release_dynamic();
  signal<event::CompSeqExecError>();
  std::rethrow_exception(error);
}

void AsyncExecutable::Impl::execute() {
  begin_run();
  try {
    dispatcher_->enqueue();
  } catch (...) {
    finish_run(std::current_exception());
  }
  is_dispatching_ = false;
}

void AsyncExecutable::Impl::run() {
  begin_run();
  std::exception_ptr error;
  try {
    dispatcher_->is_all_on_host() ? dispatcher_->run_here() : dispatcher_->enqueue();
  } catch (...) {
    error = std::current_exception();
  }
  finish_run(error);
}

void AsyncExecutable::Impl::wait() {
  if (is_dispatching_) fail("a callback or receiver cannot start or wait for a run of its own executable");
  if (is_running_) finish_run(nullptr);
}

std::optional<TensorShape> AsyncExecutable::Impl::output_shape(SymbolVar output) {
  const size_t index = bindings_.output_index(output);
  wait();
  select_plan(true);
  set_frame_dims();
  const VarType& type = plan_->plan().program.values[frame_->output_value(index)].type;
  return type.has_known_shape() ? std::optional(evaluate_shape(type.shape, dims_)) : std::nullopt;
}

HostTensorND AsyncExecutable::Impl::output(SymbolVar output) {
  const size_t index = bindings_.output_index(output);
  wait();
  if (!has_results_)
    fail("output '{}' has no value, as the last run failed or there was none", output.node()->name());
  return HostTensorND::make_proxy(frame_->tensor(frame_->output_value(index)));
}

}  // namespace inlay

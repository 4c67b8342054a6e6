#include "inlay/exec/executor.h"

#include <utility>

#include "dispatcher.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/control.h"

namespace inlay::exec {
namespace {

// Receivers that never accept a plan would otherwise hang the caller.
constexpr int kMaxRounds = 1000;

}  // namespace

Executor::Executor(std::shared_ptr<PlanSource> source, const event::ExecutableEvent& identity)
    : source_(std::move(source)),
      identity_(identity),
      bindings_(std::make_unique<Bindings>(source_->signature())),
      arenas_(std::make_unique<Arenas>()),
      states_(source_->signature()),
      meter_(source_->memory_limit() && source_->run_options().may_run ? std::make_shared<AllocationMeter>()
                                                                       : nullptr) {
  const std::vector<Signature::State>& states = source_->signature().states;
  for (size_t index = 0; index < states.size(); ++index)
    bindings_->follow_input(states[index].input, states_.tensor(index));
}

Executor::~Executor() { abandon_run(); }

void Executor::abandon_run() {
  if (std::exchange(is_running_, false)) dispatcher_->drain();
}

void Executor::bind_input(size_t index, const HostTensorND& tensor) {
  bindings_->bind_input(index, tensor);
  // A caller who takes an input back may need its room for the next.
  if (!tensor.raw_ptr() && frame_ && !is_running_) frame_->release_input(index);
}

void Executor::bind_output(size_t index, const HostTensorND& buffer) {
  bindings_->bind_output(index, buffer);
}

std::optional<VarLocation> Executor::locate(const VarNode& var) const {
  const std::lock_guard lock(frame_mutex_);
  return frame_ ? frame_->locate(var) : std::nullopt;
}

void Executor::plan_if_possible() {
  if (source_->shapes().can_plan(bindings_->inputs())) select_plan(false);
}

void Executor::allocate_arenas() { arenas_->reserve(announced_plan().schedule); }

Signature Executor::signature_of_plan() {
  const Schedule& schedule = announced_plan().schedule;
  Signature signature = source_->signature();
  signature.fixed_dims = source_->shapes().planned_dims(dims_, exceptional_dims_ == dims_);
  for (size_t index = 0; index < signature.inputs.size(); ++index) {
    Signature::Input& input = signature.inputs[index];
    input = {input.name,
             input.dtype,
             input.declared_shape.value_or(schedule.values[schedule.inputs[index].value].type.shape),
             false,
             nullptr,
             input.may_be_empty};
  }
  return signature;
}

Plan Executor::plan_to_save() {
  const Plan& plan = announced_plan();
  if (!late_weight_bytes(plan.schedule) && !source_->is_rounded(key_)) return plan;
  return source_->whole_plan_for(bindings_->inputs(), dims_, exceptional_dims_ == dims_);
}

void Executor::select_plan(bool for_run) {
  const InputShapes& shapes = source_->shapes();
  if (!is_running_) states_.shape_unset(shapes, bindings_->inputs());
  if (for_run) {
    shapes.solve_for_run(bindings_->inputs(), dims_);
  } else {
    shapes.solve_for_plan(bindings_->inputs(), dims_);
  }
  const bool fixes_all = exceptional_dims_ == dims_;
  source_->write_key(bindings_->inputs(), dims_, fixes_all, wanted_key_);
  if (plan_ && wanted_key_ == key_) return;

  wait();
  const bool is_tight = meter_ || (last_loaded_ && last_loaded_->plan().residency.is_tight());
  if (is_tight && plan_) release_plan();
  std::shared_ptr<LoadedPlan> plan =
      source_->plan_for(wanted_key_, bindings_->inputs(), dims_, fixes_all, [&] {
        if (meter_) last_loaded_.reset();
      });
  if (plan->plan().residency.is_tight() && plan_) release_plan();
  if ((is_tight || plan->plan().residency.is_tight()) && last_loaded_) {
    plan->share_weights(source_->weights());
    last_loaded_ = plan;
    trim_heap();
  }
  auto frame = std::make_shared<Frame>(plan);
  dispatcher_ = std::make_unique<Dispatcher>(*source_, *frame, is_cancelled_, states_);
  {
    const std::lock_guard lock(frame_mutex_);
    frame_.swap(frame);
  }
  plan_ = std::move(plan);
  key_ = wanted_key_;
  is_announced_ = has_results_ = false;
  if (source_->take_first_order()) signal<event::CompSeqOrderDetermined>();
}

void Executor::release_plan() {
  has_results_ = false;
  dispatcher_.reset();
  {
    const std::lock_guard lock(frame_mutex_);
    frame_.reset();
  }
  plan_.reset();
  arenas_->release();
  if (release_) release_();
  trim_heap();
}

PlanSummary::Process Executor::process() {
  PlanSummary::Process process = plan_->plan().residency.process;
  const size_t others = source_->bytes_besides(*plan_) + arenas_->excess_bytes(plan_->plan().schedule);
  process.bookkeeping_bytes += others;
  if (process.bytes) *process.bytes += others;
  if (process.device_bytes)
    *process.device_bytes += arenas_->excess_bytes(plan_->plan().schedule, process.device);
  return process;
}

PlanSummary Executor::summary() {
  PlanSummary summary = summarize(announced_plan());
  summary.process = process();
  return summary;
}

bool Executor::announce() {
  EventBus& events = source_->events();
  const std::shared_ptr<LoadedPlan> announced = plan_;
  bool rejected = false;
  for (const Arena& arena : announced->plan().schedule.arenas) {
    bool need_realloc = false;
    events.signal(event::StaticMemAlloc{&need_realloc, arena.comp_node, arena.bytes});
    rejected = rejected || need_realloc;
  }
  events.signal(event::StaticMemAlloc{nullptr, {}, 0});
  if (rejected) return false;
  const PlanSummary::Process whole = plan_ == announced ? process() : announced->plan().residency.process;
  events.signal(event::ProcessMemory{whole.bytes, whole.resident_weight_bytes, whole.streamed_weight_bytes,
                                     whole.device_bytes});
  return true;
}

const Plan& Executor::announce_plan(bool for_run) {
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

void Executor::set_arena(CompNode comp_node, void* block, size_t bytes) {
  wait();
  const bool can_plan = source_->shapes().can_plan(bindings_->inputs());
  if (can_plan) select_plan(false);
  arenas_->adopt(comp_node, block, bytes, can_plan ? &plan_->plan().schedule : nullptr);
}

void Executor::set_frame_dims() {
  try {
    frame_->set_dims(dims_);
  } catch (const InvalidArgument& error) {
    if (!select_fixed_plan()) source_->shapes().blame_dims(error, dims_);
  }
}

// Some requirements only keep a symbolic plan simple, as that a reshape's entry is not 0.
bool Executor::select_fixed_plan() {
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

void Executor::begin_run() {
  wait();
  is_cancelled_ = false;
  has_results_ = false;
  if (!source_->run_options().may_run)
    fail("it was compiled with `for_saving`; save it, and run the saved plan");
  source_->check_files();
  do {
    announce_plan(true);
    set_frame_dims();
  } while (!is_announced_);
  states_.begin_run(plan_->plan().schedule);
  states_.check_room(*frame_);
  arenas_->reserve(plan_->plan().schedule);
  plan_->load(source_->run_options(), source_->weights());
  last_loaded_ = plan_;
  frame_->bind(*arenas_, *bindings_, states_);
  if (meter_) {
    meter_->set_limit(*source_->memory_limit(), plan_->plan().residency.planned_bytes +
                                                    source_->bytes_besides(*plan_) +
                                                    frame_->unbounded_io_bytes());
  }
  signal<event::CompSeqExecBeforeStart>();
  dispatcher_->begin_run(meter_.get());
  is_running_ = is_dispatching_ = true;
}

void Executor::finish_run(std::exception_ptr error) {
  std::exception_ptr queued = dispatcher_->drain();
  is_running_ = is_dispatching_ = false;
  // A kernel's error comes first, as a callback's may be no more than its consequence.
  if (queued) error = std::move(queued);
  // A weight that was read while its file was being written may be anything.
  if (!error && !plan_->plan().residency.transfers.empty()) try {
      source_->check_files();
    } catch (...) {
      error = std::current_exception();
    }
  has_results_ = !error;
  if (!error) return signal<event::CompSeqExecFinished>();
  frame_->release_dynamic();
  signal<event::CompSeqExecError>();
  std::rethrow_exception(error);
}

void Executor::execute() {
  begin_run();
  try {
    dispatcher_->enqueue();
  } catch (...) {
    finish_run(std::current_exception());
  }
  is_dispatching_ = false;
}

void Executor::run() {
  begin_run();
  std::exception_ptr error;
  try {
    dispatcher_->is_all_on_host() ? dispatcher_->run_here() : dispatcher_->enqueue();
  } catch (...) {
    error = std::current_exception();
  }
  finish_run(error);
}

void Executor::wait() {
  if (is_dispatching_) fail("a callback or receiver cannot start or wait for a run of its own executable");
  if (is_running_) finish_run(nullptr);
}

States& Executor::states() {
  wait();
  return states_;
}

HostTensorND Executor::read_state(size_t index) {
  wait();
  try {
    states_.shape_unset(source_->shapes(), bindings_->inputs());
  } catch (const InvalidArgument&) {
    // Inputs that a run would refuse tell nothing.
    states_.shape_unset(source_->shapes(), std::vector<const TensorND*>(bindings_->inputs().size()));
  }
  return states_.read(index);
}

void Executor::commit_states() {
  states().take_next_values(*frame_);
  states_.commit();
}

std::optional<TensorShape> Executor::output_shape(size_t index) {
  wait();
  select_plan(true);
  set_frame_dims();
  const VarType& type = frame_->schedule().values[frame_->schedule().outputs[index]].type;
  return type.has_known_shape() ? std::optional(evaluate_shape(type.shape, dims_)) : std::nullopt;
}

void Executor::release_outputs() {
  wait();
  if (!std::exchange(has_results_, false)) return;
  for (const ValueId id : frame_->schedule().outputs) AllocationMeter::forget(frame_->tensor(id).storage());
  frame_->release_dynamic();
}

HostTensorND Executor::output(size_t index) {
  wait();
  if (!has_results_)
    fail("output '{}' has no value, as the last run failed or there was none",
         source_->signature().outputs[index].name);
  return HostTensorND::make_proxy(frame_->tensor(frame_->schedule().outputs[index]));
}

}  // namespace inlay::exec

#include "dispatcher.h"

#include <algorithm>
#include <utility>

#include "inlay/core/accelerator.h"
#include "inlay/core/events.h"

namespace inlay::exec {

Dispatcher::Dispatcher(PlanSource& source, Frame& frame, const std::atomic<bool>& is_cancelled,
                       States& states)
    : source_(source),
      frame_(frame),
      schedule_(frame.schedule()),
      context_{source, is_cancelled, states},
      runner_(context_, frame),
      finished_(schedule_.steps.size()) {
  for (size_t index = 0; index < schedule_.steps.size(); ++index) {
    for (const size_t awaited : schedule_.steps[index].waits) {
      if (!finished_[awaited]) finished_[awaited] = schedule_.steps[awaited].comp_node.device().make_event();
    }
    const Step& step = schedule_.steps[index];
    const PlanSource::Callback* const callback =
        step.kind == Step::Kind::kCallback ? &source.callbacks()[step.index] : nullptr;
    callbacks_.push_back(callback && *callback ? callback : nullptr);
  }
}

bool Dispatcher::is_all_on_host() const {
  return std::ranges::all_of(schedule_.arenas, [](const Arena& arena) { return arena.comp_node.is_host(); });
}

template <class Launch>
void Dispatcher::walk(const Launch& launch, bool is_queued) {
  EventBus& events = source_.events();
  for (size_t index = 0; index < schedule_.steps.size(); ++index) {
    const Step& step = schedule_.steps[index];
    OperatorNodeBase* const origin = frame_.loaded().origin_of(index);
    if (callbacks_[index]) call_back(index, *callbacks_[index], is_queued);
    if (origin) events.signal(event::OprExecStart{{origin, step.comp_node}});
    launch(index);
    if (origin) events.signal(event::OprExecFinished{{origin, step.comp_node}});
  }
}

void Dispatcher::call_back(size_t index, const PlanSource::Callback& callback, bool is_queued) {
  const Step& step = schedule_.steps[index];
  // A dynamic var has no address before its producer has run.
  if (is_queued && schedule_.is_dynamic(step.inputs[0])) step.comp_node.sync();
  if (has_failed_) return;
  DeviceTensorND tensor = frame_.tensor(step.inputs[0]);
  callback(tensor);
  // The next kernel will not wait in the queue behind the copies that the callback has put there.
  if (!is_queued) step.comp_node.sync();
}

void Dispatcher::take_callers_mode() {
  mode_ = FloatMode::current();
  if (source_.run_options().flush_denormals) mode_ = mode_.flushing_denormals();
}

void Dispatcher::run_step(size_t index) {
  const ScopedFloatMode mode(mode_);
  runner_.run(index);
}

void Dispatcher::run_here() {
  take_callers_mode();
  for (size_t arena = 0; arena < schedule_.arenas.size(); ++arena) {
    schedule_.arenas[arena].comp_node.sync();
    runner_.poison_arena(arena);
  }
  walk([this](size_t index) { run_step(index); }, false);
}

void Dispatcher::enqueue() {
  take_callers_mode();
  for (size_t arena = 0; source_.run_options().poison_dead_memory && arena < schedule_.arenas.size();
       ++arena) {
    schedule_.arenas[arena].comp_node.device().enqueue([this, arena] { runner_.poison_arena(arena); });
  }
  walk(
      [this](size_t index) {
        if (runner_.has_work(index) || !schedule_.steps[index].waits.empty()) {
          schedule_.steps[index].comp_node.device().enqueue([this, index] { run_queued(index); });
        }
        if (finished_[index]) finished_[index]->record();
      },
      true);
}

// After an error the remaining steps do nothing, but still pass, so that no queue waits for ever.
void Dispatcher::run_queued(size_t index) {
  try {
    for (const size_t awaited : schedule_.steps[index].waits)
      wait_in_queue(schedule_.steps[index].comp_node.device(), *finished_[awaited]);
    if (!has_failed_) run_step(index);
  } catch (...) {
    record_error(std::current_exception());
  }
}

void Dispatcher::record_error(std::exception_ptr error) {
  const std::lock_guard lock(error_mutex_);
  if (!error_) error_ = std::move(error);
  has_failed_ = true;
}

std::exception_ptr Dispatcher::drain() {
  for (const Arena& arena : schedule_.arenas) {
    try {
      arena.comp_node.sync();
    } catch (...) {
      record_error(std::current_exception());
    }
  }
  runner_.end_run();
  const std::lock_guard lock(error_mutex_);
  // Later steps have run on whatever that kernel wrote, so their errors may be mere consequences.
  if (std::exception_ptr fault = runner_.take_device_fault()) error_ = std::move(fault);
  has_failed_ = false;
  return std::exchange(error_, nullptr);
}

}  // namespace inlay::exec

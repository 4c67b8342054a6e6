#include "dispatcher.h"

#include <algorithm>
#include <utility>

#include "inlay/core/events.h"

namespace inlay {

Dispatcher::Dispatcher(const Compilation& compilation, Frame& frame)
    : compilation_(compilation),
      frame_(frame),
      plan_(frame.plan()),
      runner_(compilation, frame),
      finished_(plan_.steps.size()) {
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    for (const size_t awaited : plan_.steps[step].waits) {
      if (!finished_[awaited])
        finished_[awaited] = plan_.program.nodes[awaited].comp_node.device().make_event();
    }
    const SinkOp* const sink = as_sink(plan_.program.nodes[step], SinkOp::Kind::kCallback);
    const ComputingGraph::Callback* const callback = sink ? &compilation.callbacks()[sink->index()] : nullptr;
    callbacks_.push_back(callback && *callback ? callback : nullptr);
  }
}

bool Dispatcher::is_all_on_host() const {
  return std::ranges::all_of(plan_.arenas,
                             [](const plan::Arena& arena) { return arena.comp_node.is_host(); });
}

template <class Launch>
void Dispatcher::walk(const Launch& launch, bool is_queued) {
  EventBus& events = compilation_.graph().event();
  for (size_t step = 0; step < plan_.steps.size(); ++step) {
    const Node& node = plan_.program.nodes[step];
    if (callbacks_[step]) call_back(step, *callbacks_[step], is_queued);
    if (node.origin) events.signal(event::OprExecStart{{node.origin, node.comp_node}});
    launch(step);
    if (node.origin) events.signal(event::OprExecFinished{{node.origin, node.comp_node}});
  }
}

void Dispatcher::call_back(size_t step, const ComputingGraph::Callback& callback, bool is_queued) {
  const Node& node = plan_.program.nodes[step];
  // A dynamic var has no address before its producer has run.
  if (is_queued && plan_.storage.is_dynamic(node.inputs[0])) node.comp_node.sync();
  if (has_failed_) return;
  DeviceTensorND tensor = frame_.tensor(node.inputs[0]);
  callback(tensor);
  // The next kernel will not wait in the queue behind the copies that the callback has put there.
  if (!is_queued) node.comp_node.sync();
}

void Dispatcher::take_callers_mode() {
  mode_ = FloatMode::current();
  if (compilation_.options().flush_denormals) mode_ = mode_.flushing_denormals();
}

void Dispatcher::run_step(size_t step) {
  const ScopedFloatMode mode(mode_);
  runner_.run(step);
}

void Dispatcher::run_here() {
  take_callers_mode();
  for (size_t arena = 0; arena < plan_.arenas.size(); ++arena) {
    plan_.arenas[arena].comp_node.sync();
    runner_.poison_arena(arena);
  }
  walk([this](size_t step) { run_step(step); }, false);
}

void Dispatcher::enqueue() {
  take_callers_mode();
  for (size_t arena = 0; compilation_.options().poison_dead_memory && arena < plan_.arenas.size(); ++arena) {
    plan_.arenas[arena].comp_node.device().enqueue([this, arena] { runner_.poison_arena(arena); });
  }
  walk(
      [this](size_t step) {
        if (runner_.has_work(step) || !plan_.steps[step].waits.empty()) {
          plan_.program.nodes[step].comp_node.device().enqueue([this, step] { run_queued(step); });
        }
        if (finished_[step]) finished_[step]->record();
      },
      true);
}

// After an error the remaining steps do nothing, but still pass, so that no queue waits for ever.
void Dispatcher::run_queued(size_t step) {
  try {
    for (const size_t awaited : plan_.steps[step].waits) finished_[awaited]->host_wait();
    if (!has_failed_) run_step(step);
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
  for (const plan::Arena& arena : plan_.arenas) {
    try {
      arena.comp_node.sync();
    } catch (...) {
      record_error(std::current_exception());
    }
  }
  const std::lock_guard lock(error_mutex_);
  has_failed_ = false;
  return std::exchange(error_, nullptr);
}

}  // namespace inlay

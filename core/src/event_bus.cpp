#include "inlay/core/event_bus.h"

#include <atomic>
#include <mutex>
#include <vector>

namespace inlay {
namespace {

thread_local int receivers_running = 0;

struct InsideReceiver {
  InsideReceiver() { ++receivers_running; }
  ~InsideReceiver() { --receivers_running; }
};

}  // namespace

struct EventBus::Receiver {
  Receiver(std::type_index event_type, std::function<void(const void*)> call)
      : type(event_type), function(std::move(call)) {}

  std::type_index type;
  std::function<void(const void*)> function;
  std::atomic<bool> subscribed = true;
  std::recursive_mutex running;
};

// The list is replaced, never changed, so that a signal neither allocates nor holds the lock.
struct EventBus::State {
  using List = std::vector<std::shared_ptr<Receiver>>;

  // A subscription that outlives the bus keeps its receiver, but must not keep what that has captured.
  ~State() {
    for (const std::shared_ptr<Receiver>& receiver : *receivers) std::exchange(receiver->function, nullptr);
  }

  template <class Change>
  void update(Change change) {
    std::shared_ptr<const List> old;  // Outlives the lock: a receiver's captures may unsubscribe as they go.
    const std::lock_guard lock(mutex);
    auto changed = std::make_shared<List>(*receivers);
    change(*changed);
    is_empty = changed->empty();
    old = std::exchange(receivers, std::move(changed));
  }

  std::mutex mutex;
  std::shared_ptr<const List> receivers = std::make_shared<List>();
  std::atomic<bool> is_empty = true;
};

EventBus::Subscription& EventBus::Subscription::operator=(Subscription&& other) noexcept {
  if (this != &other) {
    reset();
    bus_ = std::move(other.bus_);
    receiver_ = std::move(other.receiver_);
  }
  return *this;
}

void EventBus::Subscription::reset() {
  const std::shared_ptr<Receiver> receiver = std::move(receiver_);
  if (!receiver) return;
  receiver->subscribed = false;
  if (const std::shared_ptr<State> bus = bus_.lock()) {
    bus->update([&](State::List& list) { std::erase(list, receiver); });
  }
  // Two receivers that unsubscribe each other from two threads must not wait for each other.
  if (receivers_running == 0) {
    const std::lock_guard wait_for_call(receiver->running);
  }
}

EventBus::EventBus() : state_(std::make_shared<State>()) {}

EventBus::Subscription EventBus::subscribe(std::type_index type, std::function<void(const void*)> function) {
  Subscription subscription;
  subscription.bus_ = state_;
  subscription.receiver_ = std::make_shared<Receiver>(type, std::move(function));
  state_->update([&](State::List& list) { list.push_back(subscription.receiver_); });
  return subscription;
}

void EventBus::deliver(std::type_index type, const void* event) const {
  if (state_->is_empty) return;
  std::unique_lock lock(state_->mutex);
  const std::shared_ptr<const State::List> receivers = state_->receivers;
  lock.unlock();
  for (const std::shared_ptr<Receiver>& receiver : *receivers) {
    if (receiver->type != type) continue;
    const std::lock_guard running(receiver->running);
    const InsideReceiver inside;
    if (receiver->subscribed) receiver->function(event);
  }
}

}  // namespace inlay

#pragma once

#include <functional>
#include <memory>
#include <typeindex>
#include <utility>

namespace inlay {

/// Calls receivers on the signalling thread, in the order of their registration. Any thread may
/// subscribe and unsubscribe, also from inside a receiver. One receiver never runs on two threads at once.
class EventBus {
  struct State;
  struct Receiver;

 public:
  /// Unsubscribes when it is destroyed. It may outlive the bus.
  class [[nodiscard]] Subscription {
   public:
    Subscription() = default;
    Subscription(Subscription&&) noexcept = default;
    Subscription& operator=(Subscription&& other) noexcept;
    ~Subscription() { reset(); }

    /// Unsubscribes. Outside a receiver, it also waits for a call in progress on another thread.
    void reset();

   private:
    friend class EventBus;
    std::weak_ptr<State> bus_;
    std::shared_ptr<Receiver> receiver_;
  };

  EventBus();

  template <class Event>
  Subscription register_receiver(std::function<void(const Event&)> receiver) {
    return subscribe(typeid(Event), [receiver = std::move(receiver)](const void* event) {
      receiver(*static_cast<const Event*>(event));
    });
  }

  /// The receiver lasts as long as the bus.
  template <class Event>
  void register_receiver_permanent(std::function<void(const Event&)> receiver) {
    register_receiver<Event>(std::move(receiver)).receiver_.reset();
  }

  template <class Event>
  void signal(const Event& event) const {
    deliver(typeid(Event), &event);
  }

 private:
  Subscription subscribe(std::type_index type, std::function<void(const void*)> function);
  void deliver(std::type_index type, const void* event) const;

  std::shared_ptr<State> state_;
};

}  // namespace inlay

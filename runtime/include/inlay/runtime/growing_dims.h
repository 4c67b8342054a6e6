#pragma once

#include <functional>
#include <string>
#include <vector>

#include "inlay/core/event_bus.h"

namespace inlay {
namespace event {

/// Once for each compile, when plan after plan has been made for dims that keep growing. If it has no
/// receiver, the message goes to standard error.
struct GrowingDims {
  /// The symbols' names. An axis of an input without a declared shape is called like "tokens[1]".
  std::vector<std::string> dims;
  /// One line, which names the dims and the way to a single plan.
  std::string message;
  /// Set by the bus before it calls a receiver.
  mutable bool is_received = false;
};

}  // namespace event

/// Lets the sender of this event tell whether anybody listens.
template <>
inline EventBus::Subscription EventBus::register_receiver(
    std::function<void(const event::GrowingDims&)> receiver) {
  return subscribe(typeid(event::GrowingDims), [receiver = std::move(receiver)](const void* sent) {
    const auto& growing = *static_cast<const event::GrowingDims*>(sent);
    growing.is_received = true;
    receiver(growing);
  });
}

}  // namespace inlay

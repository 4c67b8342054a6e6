#include "inlay/core/event_bus.h"

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <thread>

namespace inlay {
namespace {

TEST(EventBus, CallsReceiversOfTheTypeInOrderWhileTheyAreSubscribed) {
  std::optional<EventBus> bus(std::in_place);
  std::string log;
  auto first = bus->register_receiver<int>([&](int n) { log += "a" + std::to_string(n); });
  bus->register_receiver_permanent<int>([&](int n) { log += "b" + std::to_string(n); });
  const auto other = bus->register_receiver<char>([&](char) { log += "?"; });
  bus->signal(1);
  {
    const auto moved = std::move(first);
    bus->signal(2);
  }
  bus->signal(3);
  EXPECT_EQ(log, "a1b1a2b2b3");
  bus.reset();
}

TEST(EventBus, DestroysItsReceiversCapturesThoughTheirHandlesLive) {
  std::optional<EventBus> bus(std::in_place);
  const auto captured = std::make_shared<int>();
  const auto handle = bus->register_receiver<int>([captured](int) {});
  EXPECT_EQ(captured.use_count(), 2);
  bus.reset();
  EXPECT_EQ(captured.use_count(), 1);
}

TEST(EventBus, ReceiversMaySubscribeAndUnsubscribe) {
  EventBus bus;
  std::string log;
  EventBus::Subscription once, skipped, added;
  once = bus.register_receiver<int>([&](int) {
    once.reset();
    skipped.reset();
    added = bus.register_receiver<int>([&](int) { log += "added "; });
    log += "once ";
  });
  skipped = bus.register_receiver<int>([&](int) { log += "skipped "; });
  bus.signal(0);
  bus.signal(0);
  EXPECT_EQ(log, "once added ");
}

TEST(EventBus, NoCallOutlastsItsSubscription) {
  EventBus bus;
  const std::jthread signaller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) bus.signal(0);
  });
  for (int round = 0; round < 200; ++round) {
    int calls = 0;
    auto subscription = bus.register_receiver<int>([&](int) { ++calls; });
    bus.signal(0);
    subscription.reset();
    const int settled = calls;
    std::this_thread::yield();
    ASSERT_GE(settled, 1);
    ASSERT_EQ(calls, settled);
  }
}

}  // namespace
}  // namespace inlay

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "inlay/core/parallel.h"
#include "inlay/core/threads.h"

namespace inlay {
namespace {

TEST(SideWork, AHelperDoesItUntilItIsWithdrawn) {
  if (thread_limit() < 2) GTEST_SKIP() << "there is no helper";
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> steps = 0;
  SideWork work([&] {
    EXPECT_NE(std::this_thread::get_id(), caller);
    return ++steps % 2 == 0;
  });
  const auto run_tasks_once = [] {
    std::atomic<int> done = 0;
    parallel_for(2, 8, [&](int64_t) { ++done; });
    EXPECT_EQ(done, 8);
  };
  {
    const SideWork::Offer offer(&work);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (steps < 10 && std::chrono::steady_clock::now() < deadline) run_tasks_once();
  }
  work.withdraw();
  const int last = steps;
  EXPECT_GE(last, 10);
  for (int i = 0; i < 1000; ++i) run_tasks_once();
  EXPECT_EQ(steps, last);
}

}  // namespace
}  // namespace inlay

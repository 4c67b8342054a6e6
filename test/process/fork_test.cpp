#include <atomic>
#include <thread>

#include "inlay/core/device.h"
#include "inlay/core/threads.h"
#include "threaded_job.h"

namespace inlay::test {
namespace {

// The preset for ThreadSanitizer leaves this suite out. That sanitizer ends a child whose new thread gets the
// id of one of the parent's, as is usual with glibc.
TEST(Fork, LeavesOldAndNewExecutablesWorkingInBothProcesses) {
  ThreadedJob job(3);
  ASSERT_TRUE(job.execute_gives(9));
  const auto works = [&] {
    return job.execute_gives(9) && job.run_gives(9) && ThreadedJob(2).execute_gives(4);
  };
  EXPECT_TRUE(holds_in_child([&] { return works() && holds_in_child(works); }));
  EXPECT_TRUE(works());
}

TEST(Fork, GivesTheChildHelpersOfItsOwn) {
  if (thread_limit() < 2) GTEST_SKIP() << "there is only one core";
  ThreadedJob job(3);
  ASSERT_TRUE(job.run_gives(9));
  EXPECT_TRUE(holds_in_child([&] {
    // The callback's copy starts the queue's thread, which is no helper.
    CompNode::default_cpu().device().enqueue([] {});
    const ptrdiff_t before = count_threads();
    return job.run_gives(9) && count_threads() == before + 1;
  }));
}

TEST(Fork, WaitsForARunInProgress) {
  const auto graph = make_graph();
  const SymbolVar slow = opr::Sleep::make(input(*graph, tensor_of({2}, Floats{1, 2})), 0.1);
  const SymbolVar y = opr::Copy::make(slow, CompNode::load("sim0")) * 2;
  HostTensorND result;
  const auto executable = graph->compile({{y, [&](DeviceTensorND& value) { result.copy_from(value); }}});
  executable->execute();
  const auto is_right = [&] { return executable->wait(), values_of(result) == Floats{2, 4}; };
  EXPECT_TRUE(holds_in_child([&] { return is_right() && (executable->execute(), is_right()); }));
  EXPECT_TRUE(is_right());
}

// Suites named Slow do not run under the sanitizers, whose own locks a fork may catch held.
TEST(SlowFork, IsSafeWhileOtherThreadsRun) {
  std::atomic<bool> is_over = false;
  std::atomic<int> runs = 0;
  std::thread busy([&] {
    ThreadedJob job(3);
    for (; !is_over; ++runs) EXPECT_TRUE(job.execute_gives(9));
  });
  while (runs == 0) std::this_thread::yield();
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(holds_in_child([] { return ThreadedJob(2).execute_gives(4); }));
  is_over = true;
  busy.join();
}

// Equal large expressions are one object in the whole process, even if two graphs have nothing else in
// common.
TEST(SlowFork, IsSafeWhileOtherThreadsUseEqualDims) {
  const auto sums_up = [] {
    Dim chain = Dim::symbol("n");
    for (int i = 0; i < 40; ++i) chain = floor_div(chain + 7, Dim::symbol("m") + 1);
    DimValues values;
    values.set("m", 0);
    for (int n = 0; n < 200; ++n) {
      values.set("n", n);
      if (chain.evaluate(values) != n + 280) return false;
    }
    return true;
  };
  ASSERT_TRUE(sums_up());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(sums_up());
  });
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(holds_in_child([&] { return alarm(10), sums_up(); }));
}

}  // namespace
}  // namespace inlay::test

#include "inlay/core/threads.h"

#include <pthread.h>
#include <tbb/global_control.h>

#include <atomic>
#include <mutex>
#include <set>

#include "inlay/core/parallel.h"
#include "inlay/mem/pack.h"
#include "support/scratch_folder.h"
#include "threaded_job.h"

namespace inlay::test {
namespace {

TEST(Helpers, TakeTasksFromSeveralCallersAtOnce) {
  const auto add_up = [] {
    std::vector<int64_t> counts(3000);
    for (int round = 0; round < 200; ++round)
      parallel_for(2, std::ssize(counts), [&](int64_t i) { counts[i] += 1; });
    EXPECT_EQ(std::ranges::count(counts, 200), std::ssize(counts));
  };
  std::thread other(add_up);
  add_up();
  other.join();
}

TEST(Helpers, ReallyShareTheWork) {
  if (thread_limit() < 2) GTEST_SKIP() << "there is only one core";
  std::atomic<int> begun = 0;
  std::atomic<int> met = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  parallel_for(2, 2, [&](int64_t) {
    for (++begun; begun < 2 && std::chrono::steady_clock::now() < deadline;) std::this_thread::yield();
    met += begun == 2 ? 1 : 0;
  });
  EXPECT_EQ(met, 2);
}

TEST(Helpers, KeepToTbbsGlobalControl) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 1);
  EXPECT_EQ(default_thread_count(), 1);
  std::mutex mutex;
  std::set<std::thread::id> seen;
  parallel_for(2, 20, [&](int64_t) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const std::lock_guard lock(mutex);
    seen.insert(std::this_thread::get_id());
  });
  EXPECT_EQ(seen.size(), 1U);
}

// The sanitizers take no stack that cannot be mapped, and skip suites named Slow.
TEST(SlowThreads, ThatCannotStartAreDoneWithout) {
  EXPECT_TRUE(holds_in_child([] {
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 60);
    pthread_setattr_default_np(&impossible);

    const auto graph = make_graph();
    const SymbolVar x = input(*graph, tensor_of({2}, Floats{1, 2}));
    HostTensorND result;
    graph->compile({copy_to(opr::Copy::make(x + 1, CompNode::load("cpu1")) * 2, result)})->execute().wait();
    const std::vector<mem::Buffer> buffers{{"a", 0, 2, 8}, {"b", 1, 3, 8}, {"c", 4, 6, 8}, {"d", 5, 7, 8}};
    ThreadedJob job(3);
    return job.run_gives(9) && job.execute_gives(9) && values_of(result) == Floats{4, 6} &&
           mem::pack(buffers, {.threads = 2}).height == 16 && count_threads() == 1;
  }));
}

TEST(CpuQuota, IsTheLeastOnTheWayToTheRoot) {
  const ScratchFolder root;
  EXPECT_EQ(cpu_quota(root.path("")), std::nullopt);
  root.write("proc/self/cgroup", "0::/pods/a:b\n");
  root.write("sys/fs/cgroup/pods/a:b/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root.path("")), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(cpu_quota(root.path("")), 8);
  root.write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(root.path("")), 3);
  root.write("sys/fs/cgroup/pods/a:b/cpu.max", "1000 100000\n");
  EXPECT_EQ(cpu_quota(root.path("")), 1);
}

TEST(CpuQuota, IsReadFromVersionOneToo) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f\n0::/\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(root.path("")), std::nullopt);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(cpu_quota(root.path("")), 2);
}

}  // namespace
}  // namespace inlay::test

#include "parallel.h"

#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "inlay/cpu/backend.h"

namespace inlay::cpu {
namespace {

tbb::task_arena& arena_of(int threads) {
  static std::mutex mutex;
  // Never destroyed, since a queue may still be running a kernel when the process exits.
  static auto* const arenas = new std::map<int, tbb::task_arena>;
  const std::lock_guard lock(mutex);
  return arenas->try_emplace(threads, threads).first->second;
}

}  // namespace

int available_threads() {
  static const int kCores = tbb::info::default_concurrency();
  return kCores;
}

void run_tasks(int threads, int64_t count, void (*task)(const void*, int64_t), const void* body) {
  if (threads <= 1 || count <= 1 || available_threads() == 1) {
    for (int64_t i = 0; i < count; ++i) task(body, i);
    return;
  }
  threads = std::min(threads, available_threads());
  // Tasks are drawn from a counter, so a thread that wakes late costs only what it has not done.
  std::atomic<int64_t> next = 0;
  const auto drain = [&](int) {
    for (int64_t i = next++; i < count; i = next++) task(body, i);
  };
  const int helpers = static_cast<int>(std::min<int64_t>(threads, count));
  arena_of(threads).execute([&] { tbb::parallel_for(0, helpers, drain, tbb::simple_partitioner()); });
}

}  // namespace inlay::cpu

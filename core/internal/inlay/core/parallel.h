#pragma once

#include <cstdint>

namespace inlay {

using TaskFunction = void (*)(const void* body, int64_t index);
void run_tasks(int threads, int64_t count, TaskFunction task, const void* body);

/// Calls `body(i)` for each i in [0, count) on up to `threads` threads, all in the caller's floating-point
/// mode. With one thread or one task it is a plain loop that wakes nobody and allocates nothing.
///
/// Each thread begins with the same stretch of the tasks in every call. So kernels that number their tasks in
/// the order of memory mostly read what the same core has written.
template <class Body>
void parallel_for(int threads, int64_t count, const Body& body) {
  run_tasks(
      threads, count, [](const void* erased, int64_t i) { (*static_cast<const Body*>(erased))(i); }, &body);
}

}  // namespace inlay

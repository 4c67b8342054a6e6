#pragma once

#include <cstdint>

namespace inlay::cpu {

void run_tasks(int threads, int64_t count, void (*task)(const void* body, int64_t index), const void* body);

/// Calls `body(i)` for each i in [0, count) on up to `threads` threads. With one thread or one task it
/// is a plain loop that wakes nobody and allocates nothing.
template <class Body>
void parallel_for(int threads, int64_t count, const Body& body) {
  run_tasks(
      threads, count, [](const void* erased, int64_t i) { (*static_cast<const Body*>(erased))(i); }, &body);
}

}  // namespace inlay::cpu

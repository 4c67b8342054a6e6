#pragma once

// A graph whose kernel is shared among threads, and children that run it.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "support/graphs.h"

namespace inlay::test {

/// Squares many copies of one number.
class ThreadedJob {
 public:
  static constexpr size_t kCount = 1 << 19;

  explicit ThreadedJob(float x, const std::function<void(GraphOptions&)>& adjust = {})
      : input_(host_of({kCount}, Floats(kCount, x))) {
    graph_->options().threads = 2;
    if (adjust) adjust(graph_->options());
    const SymbolVar operand = opr::Host2DeviceCopy::make(*graph_, input_);
    executable_ = graph_->compile({copy_to(operand * operand, output_)});
  }

  AsyncExecutable& executable() { return *executable_; }
  bool all_equal(float square) const {
    return std::count(output_.ptr<float>(), output_.ptr<float>() + kCount, square) == kCount;
  }
  bool run_gives(float square) { return executable_->run(), all_equal(square); }
  bool execute_gives(float square) { return executable_->execute().wait(), all_equal(square); }

 private:
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  std::shared_ptr<HostTensorND> input_;
  HostTensorND output_;
  std::unique_ptr<AsyncExecutable> executable_;
};

inline ptrdiff_t count_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

/// Whether `check` returns true in a forked child, and soon.
inline bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      _exit(check() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace inlay::test

#pragma once

#include <mutex>
#include <string>
#include <thread>

namespace inlay::cli {

/// One line on standard error, if that is a terminal, with the time so far and what is being done. It appears
/// only once the work has taken a moment, and is erased at the end. Print nothing else meanwhile.
class Progress {
 public:
  explicit Progress(std::string activity);

  /// Short enough for one line, and not a name from a file.
  void show(std::string activity);

 private:
  void redraw_until(const std::stop_token& stop);

  std::mutex mutex_;
  std::string activity_;
  /// Last, so that it ends before the rest goes.
  std::jthread drawer_;
};

}  // namespace inlay::cli

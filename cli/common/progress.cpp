#include "common/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <system_error>

namespace inlay::cli {

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::fflush(stdout);
  try {
    drawer_ = std::jthread([this](const std::stop_token& stop) { redraw_until(stop); });
  } catch (const std::system_error&) {
    // Without a thread to spare, the work goes on unshown.
  }
}

void Progress::show(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::redraw_until(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kFirstPause{400};
  constexpr std::chrono::milliseconds kLaterPause{100};
  const Clock::time_point start = Clock::now();
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  // Blanks erase on every kind of terminal, which escape codes do not.
  size_t width = 0;
  while (!stopped.wait_for(lock, stop, width == 0 ? kFirstPause : kLaterPause,
                           [&] { return stop.stop_requested(); })) {
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    const std::string line = fmt::format("{:.1f} s: {}", elapsed.count(), activity_);
    width = std::max(width, line.size());
    std::fputs(fmt::format("\r{:<{}}", line, width).c_str(), stderr);
  }
  if (width > 0) std::fputs(fmt::format("\r{:<{}}\r", "", width).c_str(), stderr);
}

}  // namespace inlay::cli

#include "inlay/core/threads.h"

#include <tbb/global_control.h>
#include <tbb/info.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <system_error>

#include "held_signals.h"
#include "inlay/core/fail.h"

namespace inlay {
namespace {

namespace fs = std::filesystem;

/// Version 2 of control groups has both numbers in one file, with the word "max" for no quota. Version 1 has
/// a file for each, and -1.
std::optional<int> quota_of_group(const fs::path& group, bool is_version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT32_MAX));
}

}  // namespace

std::thread try_start_thread(std::function<void()> body) try {
  const HeldSignals inherited;
  return std::thread(std::move(body));
} catch (const std::system_error&) {
  return {};
}

int thread_limit() {
  static const auto kCores = static_cast<size_t>(tbb::info::default_concurrency());
  const size_t allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(std::clamp<size_t>(allowed, 1, kCores));
}

int default_thread_count() {
  static const int kQuota = cpu_quota("/").value_or(INT32_MAX);
  return std::min(thread_limit(), kQuota);
}

int thread_count_for(int option) {
  if (option < 0) fail("the thread count cannot be {}", option);
  return option == 0 ? default_thread_count() : option;
}

std::optional<int> cpu_quota(const fs::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the top of the mount, whatever the path says.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const auto quota = quota_of_group(root / "sys/fs/cgroup" / controllers / group, is_version_2);
      if (quota) least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace inlay

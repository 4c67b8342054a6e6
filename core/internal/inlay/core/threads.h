#pragma once

// Starting threads, and how many the process should use.

#include <filesystem>
#include <functional>
#include <optional>
#include <thread>

namespace inlay {

/// The thread is not joinable if the system has none to spare. It blocks the signals that come from outside,
/// which are the program's own threads' to handle.
std::thread try_start_thread(std::function<void()> body);

/// The most threads that may compute at once: the process's cores, as far as `tbb::global_control` allows.
int thread_limit();

/// The same, and no more than the CPU quota of the process's container pays for.
int default_thread_count();

/// The count that an option asks for, with 0 for the default. Throws for a negative one.
int thread_count_for(int option);

/// The least quota of the process's control group and those above it, in cores and rounded up. `root` stands
/// for the file system's.
std::optional<int> cpu_quota(const std::filesystem::path& root);

}  // namespace inlay

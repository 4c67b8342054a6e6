#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// The buffer packer: buffers with known lifetimes go in, offsets come out. It knows no graph.
namespace inlay::mem {

/// During the steps [lower, upper) only the buffer's bytes [window_begin, window_end) take room: by
/// default, none.
struct Gap {
  int64_t lower = 0;
  int64_t upper = 0;
  int64_t window_begin = 0;
  int64_t window_end = 0;

  bool operator==(const Gap&) const = default;
};

/// `size` bytes that are alive during the steps [lower, upper).
struct Buffer {
  std::string id;  ///< For messages and files only.
  int64_t lower = 0;
  int64_t upper = 0;
  int64_t size = 0;
  int64_t alignment = 1;          ///< The offset is a multiple of it.
  std::optional<int64_t> offset;  ///< Pins the buffer.
  std::optional<int64_t> hint;    ///< A suggested offset.
  std::vector<Gap> gaps;          ///< Inside the lifetime, and apart from each other.

  bool operator==(const Buffer&) const = default;
};

struct PackProgress {
  std::optional<int64_t> height;  ///< Of the best placement so far.
  int64_t lower_bound = 0;
  int64_t steps = 0;
};

/// The defaults are the planner's: quick, on one thread, and with no look at a clock.
struct PackOptions {
  static constexpr int64_t kDefaultEffort = 15'000'000;
  static constexpr int64_t kUnlimitedEffort = std::numeric_limits<int64_t>::max();
  static constexpr int kMostThreads = 256;

  /// With a capacity the packer stops at the first placement that fits; without, it minimises the height.
  std::optional<int64_t> capacity;
  /// Goes on to minimise the height once the capacity is met.
  bool minimize = false;
  /// The steps that each thread may spend after a few near-linear passes. A step takes about a nanosecond.
  int64_t effort = kDefaultEffort;
  /// Ends the search even if effort is left, which makes the result depend on the machine.
  std::optional<std::chrono::duration<double>> timeout;
  int threads = 1;
  /// Set it, from any thread or a signal handler, to get the best placement so far.
  const std::atomic<bool>* stop = nullptr;
  /// Called on the caller's thread, now and then during the search.
  std::function<void(const PackProgress&)> progress;
};

enum class PackStatus {
  kOptimal,     ///< The height is proved least.
  kFeasible,    ///< The placement is valid and fits the capacity; a lower one may exist.
  kInfeasible,  ///< It is proved that no placement meets the pins and the capacity.
  kTimeout,     ///< Effort or time ran out, or the search was stopped, with nothing that fits.
};

/// "optimal", "feasible", "infeasible" or "timeout".
std::string_view to_string(PackStatus status);

struct Placement {
  /// One for each buffer, in order. When the capacity is not met, this is the lowest placement found; it is
  /// empty only if pins collide.
  std::vector<int64_t> offsets;
  int64_t height = 0;       ///< The largest offset + size.
  int64_t lower_bound = 0;  ///< What `lower_bound` returns for these buffers.
  PackStatus status = PackStatus::kOptimal;
  std::string reason;  ///< Why nothing fits, if so.

  bool fits() const { return status == PackStatus::kOptimal || status == PackStatus::kFeasible; }
};

/// Gives each buffer an offset so that no two hold the same byte at the same step. Unless a timeout or the
/// stop flag cuts it short, the same buffers and options give the same placement on any machine.
/// Throws InvalidArgument for a malformed buffer or option, and for sizes whose sum passes 63 bits.
Placement pack(std::span<const Buffer> buffers, const PackOptions& options = {});

/// No placement is lower than this: the peak of live bytes, or the end of a single buffer if that is more.
int64_t lower_bound(std::span<const Buffer> buffers);

/// Describes the first fault of a placement, or returns nothing if it is valid. It shares no analysis with
/// `pack`.
[[nodiscard]] std::optional<std::string> validate(std::span<const Buffer> buffers,
                                                  std::span<const int64_t> offsets,
                                                  std::optional<int64_t> capacity = std::nullopt);

}  // namespace inlay::mem

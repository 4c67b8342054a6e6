#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "inlay/opencl/api.h"
#include "support/opencl.h"

namespace inlay::test {

/// A fixture whose devices pass each call on to the real driver, but count some and can make some fail.
class WatchedDriver : public testing::Test {
 public:
  struct Calls {
    std::mutex mutex;
    std::map<cl_mem, size_t> buffers;
    size_t live_bytes = 0;
    size_t peak_bytes = 0;
    size_t largest_buffer = 0;
    size_t buffers_made = 0;
    std::atomic<size_t> builds = 0;
    std::atomic<size_t> launches = 0;
    /// Waits of one queue for another.
    std::atomic<size_t> barriers = 0;
    /// The launches so far at each call that blocks the host.
    std::vector<size_t> waits;
    /// Of copies from the host that do not block.
    std::map<cl_command_queue, size_t> uploaded_bytes;

    // What the driver says in place of the truth, if they are set.
    cl_ulong memory = 0;
    cl_ulong most_in_one_buffer = 0;
    std::atomic<bool> spoils_sources = false;
    std::atomic<bool> refuses_buffers = false;
    std::atomic<bool> is_lost = false;
  };

 protected:
  void SetUp() override;

  /// A new comp node for the device under test.
  static CompNode open();
  /// A driver's calls are plain functions, so all devices share one record. Each test starts a new one.
  static Calls& calls();
};

}  // namespace inlay::test

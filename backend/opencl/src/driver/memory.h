#pragma once

#include <map>
#include <mutex>

#include "driver/status.h"

namespace inlay::opencl {

/// A device's buffers. OpenCL's are handles, but plans work with addresses, so each buffer gets a range of
/// made-up ones that no process has. An allocation above the device's limit is several buffers end to end.
class Memory {
 public:
  struct Place {
    cl_mem buffer;
    size_t offset;
    /// From there to the buffer's end.
    size_t room;
  };

  Memory(const Api& api, cl_context context, std::string device, size_t capacity, size_t largest_buffer)
      : api_(api),
        context_(context),
        device_(std::move(device)),
        capacity_(capacity),
        largest_buffer_(largest_buffer) {}

  /// Null when there is no room.
  void* allocate(size_t bytes, size_t alignment);
  /// The driver keeps the bytes for the work that is still queued on them.
  void release(void* address);
  Place find(const void* address) const;

 private:
  struct Buffer {
    Handle<cl_mem> handle;
    size_t size;
    /// The address of the allocation that it is a part of.
    uintptr_t allocation;
  };

  const Api& api_;
  cl_context context_;
  std::string device_;
  size_t capacity_;
  size_t largest_buffer_;

  mutable std::mutex mutex_;
  std::map<uintptr_t, Buffer> buffers_;
  size_t bytes_in_use_ = 0;
};

}  // namespace inlay::opencl

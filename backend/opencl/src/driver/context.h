#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "driver/discovery.h"
#include "driver/memory.h"

namespace inlay::opencl {

/// A compiled source. Arguments are set on its kernels themselves, so a launch holds the mutex.
struct Program {
  Handle<cl_program> handle;
  std::mutex mutex;
  /// By name, those that have been launched.
  std::map<std::string, Handle<cl_kernel>, std::less<>> kernels;
};

/// What a kernel leaves behind when it meets bad data. It is `Fault` in common.cl too.
struct Fault {
  enum class Kind : cl_int { kNone, kIndex, kLength } kind;
  cl_int axis;
  cl_long value;
  cl_long limit;
};

/// What all queues of one device share.
class Context {
 public:
  /// Of the buffer that has a `Fault` for each queue.
  static constexpr size_t kFaultBytes = 1024;

  Context(const Api& api, FoundDevice device);

  const Api& api() const { return api_; }
  const DeviceInfo& info() const { return device_.info; }
  size_t largest_buffer() const;
  /// Throws in the child of a fork.
  Memory& memory();
  void check(cl_int status, std::string_view action) const { check_status(status, info().name, action); }

  Handle<cl_command_queue> make_queue();
  /// The address of a `Fault` for a new queue.
  std::byte* take_fault();
  /// Compiles each source once. A program lasts as long as the context.
  Program& program(const std::string& source);

 private:
  Handle<cl_context> make_context() const;
  Handle<cl_program> build(const std::string& source) const;

  const Api& api_;
  FoundDevice device_;
  Handle<cl_context> handle_;
  Memory memory_;
  std::byte* faults_;
  std::atomic<size_t> queue_count_ = 0;

  std::mutex programs_mutex_;
  std::map<std::string, Program> programs_;
};

}  // namespace inlay::opencl

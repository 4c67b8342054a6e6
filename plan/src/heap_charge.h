#pragma once

// The planner's own memory, counted from the sizes of its large objects. The heap's true figures would differ
// from machine to machine, and so would the plans that a memory limit chooses.

#include <algorithm>
#include <cstddef>
#include <utility>

#include "inlay/core/program.h"

namespace inlay::plan {

/// Counts some bytes against its thread for as long as it lives. A copy counts them again.
class HeapCharge {
 public:
  HeapCharge() = default;
  explicit HeapCharge(size_t bytes) { set(bytes); }
  HeapCharge(const HeapCharge& other) : HeapCharge(other.bytes_) {}
  HeapCharge(HeapCharge&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  HeapCharge& operator=(HeapCharge other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~HeapCharge() { set(0); }

  size_t bytes() const { return bytes_; }
  void set(size_t bytes) {
    total_ += bytes - std::exchange(bytes_, bytes);
    peak_ = std::max(peak_, total_);
  }

  /// Of all of this thread's charges.
  static size_t total() { return total_; }
  /// The highest total since the last call.
  static size_t take_peak() { return std::exchange(peak_, total_); }

 private:
  static inline thread_local size_t total_ = 0;
  static inline thread_local size_t peak_ = 0;

  size_t bytes_ = 0;
};

/// Measured: a copy of the program, with the tables that a draft or a tiling graph has for it.
inline size_t footprint(const Program& program) {
  constexpr size_t kValueBytes = 640;
  constexpr size_t kNodeBytes = 900;
  size_t bytes = 0;
  for (const Value& value : program.values) bytes += kValueBytes + value.name.size();
  for (const Node& node : program.nodes) bytes += kNodeBytes + node.name.size();
  return bytes;
}

/// What laying out a program holds at its peak, besides the search for an order.
inline constexpr size_t kFootprintsOfALayOut = 3;

}  // namespace inlay::plan

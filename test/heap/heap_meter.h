#pragma once

#include <cstdint>

namespace inlay::test {

/// What all threads have taken from malloc since the meter was made.
class HeapMeter {
 public:
  HeapMeter();
  int64_t allocations() const;
  /// Above what was in use at the start.
  int64_t bytes_in_use() const;
  int64_t peak_bytes() const;

 private:
  int64_t allocations_at_start_;
  int64_t bytes_at_start_;
};

}  // namespace inlay::test

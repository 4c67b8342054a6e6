#pragma once

#include <vector>

#include "inlay/exec/plan.h"

namespace inlay::exec {

/// Has the system fetch weights from the disk long before the window has room for them, so that the disk
/// stays busy while layers with few weights compute.
class ReadAhead {
 public:
  explicit ReadAhead(const Plan& plan);

  void rewind() { next_ = done_ = 0; }
  /// Tells that this transfer is about to be read.
  void advance(size_t transfer);

 private:
  struct Range {
    const TensorFile* file;
    uint64_t offset;
    uint64_t size;
    /// The streamed bytes that come before it in a run, and its own.
    size_t position;
    size_t bytes;
  };

  void add(const Constant& constant, size_t position, size_t bytes);

  std::vector<Range> ranges_;
  /// By transfer, the streamed bytes that come before it.
  std::vector<size_t> positions_;
  /// The first range that has not been asked for whole, and the bytes of it that have.
  size_t next_ = 0;
  uint64_t done_ = 0;
};

}  // namespace inlay::exec

#pragma once

// The memory that constants hold, and that reading them takes.

#include <unordered_set>
#include <vector>

#include "inlay/core/constant.h"

namespace inlay {

/// The loader of a constant that is computed whole from others, which tells the functions below of them.
struct DerivedLoader {
  std::vector<ConstantPtr> sources;
  Constant::Loader compute;

  HostTensorND operator()() const { return compute(); }
};

/// Whether `load` returns bytes that the constant holds anyway.
bool is_in_memory(const Constant& constant);
/// Whether any box can be read without the whole of a constant that is not in memory.
bool is_read_in_pieces(const Constant& constant);
/// The most that reading a piece takes, with the piece.
size_t piece_reading_bytes(const Constant& constant);
/// The most that `load` takes besides its result.
size_t loading_bytes(const Constant& constant);

/// Sums the bytes that some constants and their sources hold, each of them once.
class HeldBytes {
 public:
  void add(const Constant& constant);
  size_t total() const { return total_; }

 private:
  std::unordered_set<uint64_t> seen_;
  size_t total_ = 0;
};

}  // namespace inlay

#pragma once

#include <cstddef>
#include <memory>

#include "inlay/core/tensor.h"

namespace inlay {

/// Host memory for packed weights, side by side in the order of their use and on huge pages. Each run reads
/// them all once, which with small pages costs a TLB miss on every one.
class WeightBlock {
 public:
  /// What a weight of this size takes of a block.
  static size_t footprint(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

  /// Less than a huge page is left to the heap.
  explicit WeightBlock(size_t bytes);

  /// From the heap if the block has no room. A weight's pages are given back when it is released.
  TensorStorage take(size_t bytes);

 private:
  static constexpr size_t kAlignment = 64;
  struct Mapping;

  std::shared_ptr<Mapping> mapping_;
  std::byte* next_ = nullptr;
  size_t room_ = 0;
};

}  // namespace inlay

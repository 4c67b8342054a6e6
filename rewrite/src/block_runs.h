#pragma once

// Walking through a box of a tensor that is cut into blocks. No box here has steps.

#include <functional>

#include "inlay/core/constant_pieces.h"

namespace inlay::rewrite {

/// The blocks that a box of elements touches.
Box blocks_of(const Box& elements, const TensorShape& block);
/// The elements of some blocks, in a tensor of this shape.
Box elements_of(const Box& blocks, const TensorShape& block, const TensorShape& shape);

/// Elements that follow each other in row-major order. They lie in one block, or else each in the next.
struct BlockRun {
  /// Row-major numbers within the two boxes.
  size_t first_element = 0;
  size_t first_block = 0;
  size_t count = 0;
  bool is_in_one_block = false;
};

/// Visits all `elements` in row-major order. `blocks` has at least those that they touch.
void for_each_block_run(const Box& elements, const TensorShape& block, const Box& blocks,
                        const std::function<void(const BlockRun&)>& visit);

}  // namespace inlay::rewrite

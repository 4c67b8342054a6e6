#include "block_runs.h"

#include <algorithm>

namespace inlay::rewrite {
namespace {

class RunWalker {
 public:
  RunWalker(const Box& elements, const TensorShape& block, const Box& blocks,
            const std::function<void(const BlockRun&)>& visit)
      : elements_(elements), block_(block), blocks_(blocks), visit_(visit), run_axis_(elements.size() - 1) {
    const auto is_one_block = [&](size_t axis) { return blocks[axis].count == 1; };
    const auto is_block_each = [&](size_t axis) {
      return block[axis] == 1 && blocks[axis].count == elements[axis].count;
    };
    while (run_axis_ > 0 && is_one_block(run_axis_)) join_axis();
    run_.is_in_one_block = inner_elements_ > 1 || block[run_axis_] > 1;
    while (!run_.is_in_one_block && run_axis_ > 0 && is_block_each(run_axis_)) join_axis();
  }

  /// `outer_block` is the row-major number of the block on the axes in front of `axis`.
  void walk(size_t axis, int64_t outer_block) {
    const int64_t size = block_.extent(axis);
    const int64_t end = elements_[axis].last() + 1;
    for (int64_t position = elements_[axis].start; position < end;) {
      const int64_t number = outer_block * blocks_[axis].count + position / size - blocks_[axis].start;
      if (axis < run_axis_) {
        walk(axis + 1, number);
        ++position;
        continue;
      }
      const int64_t next = run_.is_in_one_block ? std::min(end, (position / size + 1) * size)
                           : size == 1          ? end
                                                : position + 1;
      run_.first_block = static_cast<size_t>(number * inner_blocks_);
      run_.count = static_cast<size_t>((next - position) * inner_elements_);
      visit_(run_);
      run_.first_element += run_.count;
      position = next;
    }
  }

 private:
  /// Lets each run have all positions of the present axis.
  void join_axis() {
    inner_elements_ *= elements_[run_axis_].count;
    inner_blocks_ *= blocks_[run_axis_].count;
    --run_axis_;
  }

  const Box& elements_;
  const TensorShape& block_;
  const Box& blocks_;
  const std::function<void(const BlockRun&)>& visit_;
  /// A run has some positions on this axis, and all on the later ones.
  size_t run_axis_;
  int64_t inner_elements_ = 1;
  int64_t inner_blocks_ = 1;
  BlockRun run_;
};

}  // namespace

Box blocks_of(const Box& elements, const TensorShape& block) {
  Box blocks;
  for (size_t axis = 0; axis < elements.size(); ++axis) {
    const int64_t first = elements[axis].start / block.extent(axis);
    blocks.push_back({first, elements[axis].last() / block.extent(axis) - first + 1});
  }
  return blocks;
}

Box elements_of(const Box& blocks, const TensorShape& block, const TensorShape& shape) {
  Box elements;
  for (size_t axis = 0; axis < blocks.size(); ++axis) {
    const int64_t first = blocks[axis].start * block.extent(axis);
    elements.push_back(
        {first, std::min(blocks[axis].count * block.extent(axis), shape.extent(axis) - first)});
  }
  return elements;
}

void for_each_block_run(const Box& elements, const TensorShape& block, const Box& blocks,
                        const std::function<void(const BlockRun&)>& visit) {
  RunWalker(elements, block, blocks, visit).walk(0, 0);
}

}  // namespace inlay::rewrite

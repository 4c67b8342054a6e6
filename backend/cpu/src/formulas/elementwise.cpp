#include <algorithm>

#include "families.h"
#include "formulas/formula_rewrites.h"
#include "formulas/interpreter.h"
#include "formulas/position_mask.h"
#include "inlay/core/parallel.h"
#include "inlay/opr/elementwise_op.h"

namespace inlay::cpu {
namespace {

constexpr int64_t kElementsInTask = 8 << 10;
constexpr int64_t kLeastTasksForThreads = 2;

// Takes the two loops that make the best block out of `walk`, which is in the order of the output's memory.
SlotRect take_block(SlotWalk& walk, const Addresses& origin) {
  constexpr int64_t kLeastColumns = 8;
  const SlotLoop columns = walk.take_innermost();
  if (columns.extent < kLeastColumns && walk.innermost().extent > columns.extent)
    return {origin, columns, walk.take_innermost()};
  // An input that is transposed is read best along its own innermost axis.
  for (size_t slot = 1; slot < kMaxSlots; ++slot) {
    const SlotLoop finest = walk.take_finest(slot, std::abs(columns.step[slot]));
    if (finest.extent > 1) return {origin, finest, columns};
  }
  return {origin, walk.take_innermost(), columns};
}

class ElementwiseKernel final : public Kernel {
 public:
  ElementwiseKernel(opr::Formula formula, const KernelRequest& request)
      : formula_(std::move(formula)),
        inputs_(request.inputs.begin(), request.inputs.end()),
        threads_(request.threads) {}

  void prepare(WeightCache&) override {
    const opr::Formula formula = streamlined(formula_, formula_.dtype(), inputs_);
    interpreter_ = Interpreter(formula);
    mask_ = PositionMask::recognise(formula);
  }

  void run(KernelContext& context) const override {
    SlottedTensors tensors(context.output(0));
    for (size_t i = 0; i < context.inputs.size(); ++i) tensors.put(i + 1, context.input(i));
    SlotWalk outer;
    for (const SlotLoop& axis : tensors.axes) outer.add(axis);
    outer = outer.in_memory_order(0);
    const SlotRect first = take_block(outer, tensors.origin);
    run_blocks(first, outer);
  }

 private:
  void run_blocks(const SlotRect& first, const SlotWalk& outer) const {
    constexpr int64_t kWantedRows = 32;
    // A mask only copies, and looks at the positions once for all rows of a block.
    const int64_t in_task = mask_ && mask_->suits(first) ? 8 * kElementsInTask : kElementsInTask;
    const int64_t width = std::min(first.columns.extent, in_task / std::min(first.rows.extent, kWantedRows));
    const int64_t height = in_task / width;
    const int64_t across = divide_up(first.columns.extent, width);
    const int64_t down = divide_up(first.rows.extent, height);
    const int64_t elements = outer.count() * first.rows.extent * first.columns.extent;
    const int threads = elements >= kLeastTasksForThreads * kElementsInTask ? threads_ : 1;
    parallel_for(threads, outer.count() * down * across, [&](int64_t task) {
      const int64_t row = task / across % down * height;
      const int64_t column = task % across * width;
      SlotRect block = first;
      outer.advance(block.origin, task / across / down);
      block.rows.advance(block.origin, row);
      block.columns.advance(block.origin, column);
      block.rows.extent = std::min(height, block.rows.extent - row);
      block.columns.extent = std::min(width, block.columns.extent - column);
      if (!mask_ || !mask_->try_run(block)) interpreter_.run(block);
    });
  }

  opr::Formula formula_;
  VarTypes inputs_;
  int threads_;
  Interpreter interpreter_;
  std::optional<PositionMask> mask_;
};

}  // namespace

std::unique_ptr<Kernel> make_elementwise_kernel(const KernelRequest& request) {
  const auto* op = as<opr::ElementwiseOp>(request.op);
  return op ? std::make_unique<ElementwiseKernel>(op->formula(), request) : nullptr;
}

}  // namespace inlay::cpu

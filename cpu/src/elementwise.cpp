#include <algorithm>

#include "families.h"
#include "formula_rewrites.h"
#include "inlay/opr/elementwise_op.h"
#include "interpreter.h"
#include "parallel.h"

namespace inlay::cpu {
namespace {

constexpr int64_t kElementsInTask = 16 << 10;
constexpr int64_t kLeastTasksForThreads = 4;

// The axes in the order that they have in the output's memory.
PerAxis<LoopAxis> merge_axes(PerAxis<LoopAxis> axes) {
  std::ranges::sort(axes, std::greater(), [](const LoopAxis& axis) { return std::abs(axis.strides[0]); });
  LoopNest nest;
  for (const LoopAxis& axis : axes) nest.append(axis);
  return nest.axes();
}

// Moves the two axes that make the best block to the end: its rows, then its columns.
void choose_block_axes(PerAxis<LoopAxis>& axes) {
  constexpr int64_t kLeastColumns = 8;
  if (axes.size() < 2) return;
  LoopAxis& rows = axes[axes.size() - 2];
  LoopAxis& columns = axes.back();
  if (columns.extent < kLeastColumns && rows.extent > columns.extent) return std::swap(rows, columns);
  // An input that is transposed is read best along its own innermost axis.
  for (size_t slot = 1; slot < kMaxSlots; ++slot) {
    const auto distance = [&](const LoopAxis& axis) {
      return axis.strides[slot] == 0 ? PTRDIFF_MAX : std::abs(axis.strides[slot]);
    };
    LoopAxis& innermost = *std::ranges::min_element(axes, {}, distance);
    if (columns.strides[slot] != 0 && distance(innermost) < distance(columns))
      return std::swap(rows, innermost);
  }
}

class ElementwiseKernel final : public Kernel {
 public:
  ElementwiseKernel(opr::Formula formula, const KernelRequest& request)
      : formula_(std::move(formula)),
        inputs_(request.inputs.begin(), request.inputs.end()),
        threads_(request.threads) {}

  void prepare(WeightCache&) override { interpreter_ = Interpreter(streamlined(formula_, inputs_)); }

  void run(KernelContext& context) const override {
    SlottedTensors tensors(context.output(0));
    for (size_t i = 0; i < context.inputs.size(); ++i) tensors.put(i + 1, context.input(i));
    PerAxis<LoopAxis> axes = merge_axes(tensors.axes);
    choose_block_axes(axes);
    LoopNest outer;
    for (const LoopAxis& axis : axes) outer.append(axis);
    const LoopAxis columns = outer.take_innermost();
    const LoopAxis rows = outer.take_innermost();
    run_blocks({tensors.origin, rows, columns}, outer);
  }

 private:
  void run_blocks(const Block& first, const LoopNest& outer) const {
    constexpr int64_t kWantedRows = 32;
    const int64_t width =
        std::min(first.columns.extent, kElementsInTask / std::min(first.rows.extent, kWantedRows));
    const int64_t height = kElementsInTask / width;
    const int64_t across = divide_up(first.columns.extent, width);
    const int64_t down = divide_up(first.rows.extent, height);
    const int64_t elements = outer.count() * first.rows.extent * first.columns.extent;
    const int threads = elements >= kLeastTasksForThreads * kElementsInTask ? threads_ : 1;
    parallel_for(threads, outer.count() * down * across, [&](int64_t task) {
      const int64_t row = task / across % down * height;
      const int64_t column = task % across * width;
      Block block = first;
      outer.advance(block.origin, task / across / down);
      block.rows.advance(block.origin, row);
      block.columns.advance(block.origin, column);
      block.rows.extent = std::min(height, block.rows.extent - row);
      block.columns.extent = std::min(width, block.columns.extent - column);
      interpreter_.run(block);
    });
  }

  opr::Formula formula_;
  VarTypes inputs_;
  int threads_;
  Interpreter interpreter_;
};

}  // namespace

std::unique_ptr<Kernel> make_elementwise_kernel(const KernelRequest& request) {
  const auto* op = as<opr::ElementwiseOp>(request.op);
  return op ? std::make_unique<ElementwiseKernel>(op->formula(), request) : nullptr;
}

}  // namespace inlay::cpu

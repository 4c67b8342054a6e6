#include <atomic>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/reduce_op.h"
#include "movement/element_runs.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

void raise_to(std::atomic<float>& most, float value) {
  float seen = most.load(std::memory_order_relaxed);
  while (value > seen && !most.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

class ExtremesKernel final : public Kernel {
 public:
  explicit ExtremesKernel(int threads) : threads_(threads) {}

  void run(KernelContext& context) const override {
    constexpr int64_t kTile = 4 << 10;
    const DeviceTensorND& input = context.input(0);
    std::atomic<float> above = 0;
    std::atomic<float> below = 0;
    Walk runs = Walk::over({&input.layout()}, 0, input.layout().ndim).in_memory_order(0);
    const Loop run = runs.take_innermost();
    const auto visit = [&](const Offsets& at, int64_t count) {
      alignas(64) float copies[kTile];
      const auto* values = reinterpret_cast<const float*>(input.raw_ptr() + at[0]);
      if (run.step[0] != kFloatBytes) {
        load_run(copies, input.raw_ptr() + at[0], run.step[0], count, dtype::Float32());
        values = copies;
      }
      const auto [lowest, highest] = range_with_zero(values, count);
      raise_to(above, highest);
      raise_to(below, -lowest);
    };
    constexpr size_t kLeastElementsForThreads = 64 << 10;
    const size_t elements = input.layout().total_nr_elems();
    if (elements > 0)
      parallel_tiles(elements < kLeastElementsForThreads ? 1 : threads_, runs, run, kTile, 1, visit);
    auto* const result = context.output(0).ptr<float>();
    result[0] = above;
    result[context.output(0).layout().stride[0]] = below;
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_extremes_kernel(const KernelRequest& request) {
  return as<opr::ExtremesOp>(request.op) ? std::make_unique<ExtremesKernel>(request.threads) : nullptr;
}

}  // namespace inlay::cpu

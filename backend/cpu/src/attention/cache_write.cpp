// In place, the work is that of the new rows and the padding, however long the cache is.

#include <algorithm>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/cache_write_op.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {
namespace {

using opr::CacheWriteOp;

class CacheWriteKernel final : public Kernel {
 public:
  explicit CacheWriteKernel(int threads) : threads_(threads) {}

  void run(KernelContext& context) const override {
    constexpr size_t kAxis = CacheWriteOp::kPositionAxis;
    const TensorView rows = context.input(CacheWriteOp::kRows);
    const TensorView lengths = context.input(CacheWriteOp::kLengths);
    const TensorView output = context.output(0);
    copy_view(output, context.input(CacheWriteOp::kCache), threads_);
    const int64_t capacity = output.layout.extent(kAxis);
    const int64_t count = rows.layout.extent(kAxis);
    for (int64_t sample = 0; sample < output.layout.extent(0); ++sample) {
      const int64_t length =
          load_integer(lengths.data + sample * byte_step(lengths.layout, 0), lengths.layout.dtype);
      if (length < 1 || length > capacity)
        fail("write_cache: a sequence has the length {}, where the cache allows 1 to {}", length, capacity);
      const int64_t end = std::max(length, count);
      const TensorView cache = output.along(0, sample, 1);
      copy_view(cache.along(kAxis, end - count, count), rows.along(0, sample, 1), threads_);
      if (end < capacity) clear(cache.along(kAxis, end, capacity - end));
    }
  }

 private:
  void clear(const TensorView& part) const {
    alignas(int64_t) std::byte zero[sizeof(int64_t)] = {};
    copy_view(part, {zero, TensorLayout({}, part.layout.dtype).broadcast(part.layout)}, threads_);
  }

  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_cache_write_kernel(const KernelRequest& request) {
  return as<CacheWriteOp>(request.op) ? std::make_unique<CacheWriteKernel>(request.threads) : nullptr;
}

}  // namespace inlay::cpu

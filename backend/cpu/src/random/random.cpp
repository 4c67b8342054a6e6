// Random numbers that are a hash of the seed, the draw and the element's row-major position, and so the same
// for any threads and strides.

#include <cmath>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/elements.h"
#include "inlay/opr/random_ops.h"

namespace inlay::cpu {
namespace {

/// The generator SplitMix64, by Steele, Lea and Flood: its output with this number, from this state.
uint64_t split_mix(uint64_t state, uint64_t number) {
  uint64_t bits = state + (number + 1) * 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

/// In [0, 1).
double fraction(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

class RandomKernel final : public Kernel {
 public:
  explicit RandomKernel(const KernelRequest& request)
      : op_(std::static_pointer_cast<const opr::RandomOp>(request.op)), threads_(request.threads) {}

  void run(KernelContext& context) const override {
    constexpr int64_t kCost = 16;
    const auto [seed, draw] = op_->next_draw();
    const uint64_t key = split_mix(split_mix(seed, 0), draw);
    const DeviceTensorND& output = context.output(0);
    const Walk walk = Walk::over({&output.layout()}, 0, output.shape().ndim);
    parallel_ranges(threads_, walk.count(), kCost, [&](int64_t first, int64_t last) {
      auto position = static_cast<uint64_t>(first);
      std::optional<std::array<double, 2>> pair;
      walk.for_each(first, last, [&](const Offsets& at) {
        std::byte* const element = output.raw_ptr() + at[0];
        if (op_->param().distribution == opr::RandomOp::Distribution::kUniform)
          return store_uniform(element, split_mix(key, position++));
        if (!pair || position % 2 == 0) pair = normal_pair(key, position / 2);
        store(element, (*pair)[position++ % 2]);
      });
    });
  }

 private:
  /// By Marsaglia's polar method, from a stream of the pair's own.
  static std::array<double, 2> normal_pair(uint64_t key, uint64_t number) {
    const uint64_t state = split_mix(key, number);
    for (uint64_t i = 0;; i += 2) {
      const double x = 2 * fraction(split_mix(state, i)) - 1;
      const double y = 2 * fraction(split_mix(state, i + 1)) - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      return {x * factor, y * factor};
    }
  }

  void store(std::byte* element, double standard) const {
    const opr::RandomOp::Param& param = op_->param();
    const double value = param.offset + param.scale * standard;
    if (param.dtype != dtype::Float32()) return store_real(element, param.dtype, value);
    *reinterpret_cast<float*>(element) = static_cast<float>(value);
  }

  /// A number that rounds to the range's end, which is excluded, is drawn again. The tries are few because a
  /// range may hold no other number of the dtype.
  void store_uniform(std::byte* element, uint64_t bits) const {
    constexpr int kMostTries = 32;
    const opr::RandomOp::Param& param = op_->param();
    for (int tries = 0; tries < kMostTries; ++tries, bits = split_mix(bits, 0)) {
      store(element, fraction(bits));
      const double stored = param.dtype == dtype::Float32() ? *reinterpret_cast<const float*>(element)
                                                            : load_real(element, param.dtype);
      if (param.scale <= 0 || stored < param.offset + param.scale) return;
    }
  }

  std::shared_ptr<const opr::RandomOp> op_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_random_kernel(const KernelRequest& request) {
  return as<opr::RandomOp>(request.op) ? std::make_unique<RandomKernel>(request) : nullptr;
}

}  // namespace inlay::cpu

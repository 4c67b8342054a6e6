#include <cmath>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/accumulate_op.h"
#include "rows/moments.h"

namespace inlay::cpu {
namespace {

/// `share` is the tile's part of all rows so far.
double combine(Split::Combine how, double total, double tile, double share) {
  switch (how) {
    case Split::Combine::kSum: return total + tile;
    case Split::Combine::kMean: return total * (1 - share) + tile * share;
    case Split::Combine::kMax: return tile > total || std::isnan(tile) ? tile : total;
    case Split::Combine::kMin: return tile < total || std::isnan(tile) ? tile : total;
    case Split::Combine::kProduct:
    case Split::Combine::kMoments: break;
  }
  return total * tile;
}

void join_moments(const DeviceTensorND& totals, const float* tile, float* remainder, double share) {
  const size_t last_axis = totals.shape().ndim - 1;
  const ptrdiff_t stride = totals.layout().stride[last_axis];
  Walk::over({&totals.layout()}, 0, last_axis).for_each([&](const Offsets& at) {
    auto* const entries = reinterpret_cast<float*>(totals.raw_ptr() + at[0]);
    Moments joined = Moments::load(tile, 1);
    tile += opr::MomentsOp::kEntries;
    if (share < 1) {
      Moments earlier = Moments::load(entries, stride);
      if (remainder) earlier.variance += *remainder;
      joined = earlier.joined(joined, share);
    }
    joined.store(entries, stride);
    if (remainder) *remainder++ = rounding_error(joined.variance);
  });
}

class AccumulateKernel final : public Kernel {
 public:
  explicit AccumulateKernel(Split::Combine how) : how_(how) {}

  void run(KernelContext& context) const override {
    const auto [begin, end] = context.piece->output;
    const double share = static_cast<double>(end - begin) / static_cast<double>(std::max<int64_t>(end, 1));
    const DeviceTensorND& totals = context.output(0);
    const float* tile = context.input(0).ptr<float>();
    float* remainder = context.outputs.size() > 1 ? context.output(1).ptr<float>() : nullptr;
    if (how_ == Split::Combine::kMoments)
      return join_moments(totals, tile, remainder, begin == 0 ? 1 : share);
    Walk::over({&totals.layout()}, 0, totals.shape().ndim).for_each([&](const Offsets& at) {
      float& total = *reinterpret_cast<float*>(totals.raw_ptr() + at[0]);
      const double exact =
          begin == 0 ? *tile : combine(how_, remainder ? double{total} + *remainder : total, *tile, share);
      ++tile;
      total = static_cast<float>(exact);
      if (remainder) *remainder++ = std::isfinite(total) ? static_cast<float>(exact - total) : 0;
    });
  }

 private:
  Split::Combine how_;
};

}  // namespace

std::unique_ptr<Kernel> make_accumulate_kernel(const KernelRequest& request) {
  const auto* op = as<opr::AccumulateOp>(request.op);
  return op ? std::make_unique<AccumulateKernel>(op->how()) : nullptr;
}

}  // namespace inlay::cpu

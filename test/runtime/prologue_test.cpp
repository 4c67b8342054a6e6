// Per-channel maths that a pointwise convolution does as it reads.

#include "inlay/opr/convolution.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

struct Outcome {
  Floats values;
  size_t steps;
};

Outcome convolve_after_norm(size_t channels, size_t window, uint32_t stride, bool is_channels_last,
                            bool fuses) {
  const auto graph = make_graph();
  graph->options().fusion.prologues = fuses;
  const auto constant = [&](const TensorShape& shape, uint32_t seed) {
    return opr::ImmutableTensor::make(*graph, *random_tensor(shape, seed));
  };
  const SymbolVar x = is_channels_last ? opr::Dimshuffle::make(
                                             input(*graph, *random_tensor({2, 5, 7, channels})), {0, 3, 1, 2})
                                       : input(*graph, *random_tensor({2, channels, 5, 7}));
  const SymbolVar normed = opr::relu(constant({channels, 1, 1}, 2) * x + constant({1, channels, 1, 1}, 3));
  const SymbolVar filter = constant({19, channels, window, window}, 4);
  const SymbolVar y =
      opr::relu(opr::Convolution::make(normed, filter, {.stride_h = stride, .stride_w = stride}) +
                constant({19, 1, 1}, 5));
  HostTensorND result;
  const auto func = graph->compile({copy_to(y, result), {x, {}}});
  func->run();
  return {values_of(result), func->summary().steps.size()};
}

TEST(Prologue, SavesTheTensorAndChangesNoBit) {
  for (const size_t channels : {3, 37, 1100}) {
    for (const uint32_t stride : {1, 2}) {
      for (const bool is_channels_last : {false, true}) {
        const Outcome fused = convolve_after_norm(channels, 1, stride, is_channels_last, true);
        const Outcome apart = convolve_after_norm(channels, 1, stride, is_channels_last, false);
        EXPECT_EQ(fused.steps + 1, apart.steps);
        EXPECT_EQ(fused.values, apart.values) << channels << " " << stride << " " << is_channels_last;
      }
    }
  }
}

TEST(Prologue, LeavesWiderWindowsAlone) {
  EXPECT_EQ(convolve_after_norm(8, 3, 1, true, true).steps, convolve_after_norm(8, 3, 1, true, false).steps);
}

}  // namespace
}  // namespace inlay::test

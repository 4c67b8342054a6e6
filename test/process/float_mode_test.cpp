#include "inlay/core/float_mode.h"

#include <cfenv>
#include <cmath>

#include "inlay/opr/blas.h"
#include "threaded_job.h"

namespace inlay::test {
namespace {

constexpr float kTiny = 1e-20F;
constexpr float kDenormal = kTiny * kTiny;

TEST(FloatMode, IsTheCallersInEveryRunAndOnEveryThread) {
  ThreadedJob job(kTiny);
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(job.run_gives(kDenormal));
    EXPECT_TRUE(job.execute_gives(kDenormal));
    for (const bool is_queued : {false, true}) {
      {
        const ScopedFloatMode mode(FloatMode::current().flushing_denormals());
        is_queued ? job.executable().execute().wait() : job.executable().run();
      }
      EXPECT_TRUE(job.all_equal(0));
    }
  }
}

TEST(FloatMode, IncludesTheRounding) {
  const float x = std::nextafter(1.F, 2.F);
  const float nearest = std::nextafter(x, 2.F);
  const float above = std::nextafter(nearest, 2.F);
  ThreadedJob job(x);
  EXPECT_TRUE(job.execute_gives(nearest));
  std::fesetround(FE_UPWARD);
  EXPECT_TRUE(job.execute_gives(above));
  EXPECT_TRUE(job.run_gives(above));
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(job.run_gives(nearest));
}

TEST(FloatMode, FlushesOnRequestAndLeavesTheCallerAlone) {
  ThreadedJob flushing(kTiny, [](GraphOptions& options) { options.flush_denormals = true; });
  EXPECT_TRUE(flushing.run_gives(0));
  EXPECT_TRUE(flushing.execute_gives(0));
  EXPECT_TRUE(ThreadedJob(kTiny).run_gives(kDenormal));
}

TEST(FloatMode, OfTheFirstCallerDoesNotStickToConstants) {
  const auto graph = make_graph();
  const SymbolVar tiny = opr::ImmutableTensor::make(*graph, tensor_of({512}, Floats(512, kTiny)));
  const SymbolVar y = input(*graph, tensor_of({512}, Floats(512, 0))) + tiny * tiny;
  HostTensorND result;
  std::unique_ptr<AsyncExecutable> executable;
  {
    const ScopedFloatMode mode(FloatMode::current().flushing_denormals());
    executable = graph->compile({copy_to(y, result)});
    executable->run();
  }
  executable->run();
  EXPECT_EQ(values_of(result), Floats(512, kDenormal));
}

TEST(DenormalWeights, AreZeroOncePacked) {
  const auto graph = make_graph();
  const float least_normal = std::numeric_limits<float>::min();
  const SymbolVar weights =
      opr::ImmutableTensor::make(*graph, tensor_of({1, 3}, Floats{kDenormal, -kDenormal, least_normal}));
  const SymbolVar y = opr::matmul(input(*graph, tensor_of({1, 1}, Floats{2})), weights);
  EXPECT_EQ(values_of(compute(y)), (Floats{0, 0, 2 * least_normal}));
}

}  // namespace
}  // namespace inlay::test

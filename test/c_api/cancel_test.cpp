#include <cmath>
#include <future>

#include "fixture.h"

namespace inlay::test {
namespace {

/// Takes 1 from each element, for as long as one is positive.
constexpr const char* kCountDown = R"((float[n, 2] x) => (float[n, 2] y) <float one = {1}, float zero = {0}> {
  yes = Constant<value = bool {1}>()  trips = Constant<value = int64 {4000000000000000000}>()
  y = Loop(trips, yes, x) <body = body (int64 i, bool c, float[n, 2] v) => (bool d, float[n, 2] w) {
    w = Sub(v, one)  most = ReduceMax<keepdims = 0>(w)  d = Greater(most, zero) }> })";

TEST_F(CApi, CancelsALoopThatNeverEndsFromAnotherThread) {
  const auto session = open(kCountDown);
  const Floats endless{INFINITY, 0};
  bind_rows(session.get(), endless);
  auto result = std::async(std::launch::async, [&] { return inlay_session_run(session.get()); });
  // A cancel that comes before the run has no effect.
  while (result.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready)
    ok(inlay_session_cancel(session.get()));
  refused(result.get(), "cancelled", INLAY_CANCELLED);
  EXPECT_EQ(run_on_rows(session.get(), {3, 1}), (Floats{0, -2}));
  refused(inlay_session_cancel(nullptr), "session");
}

}  // namespace
}  // namespace inlay::test

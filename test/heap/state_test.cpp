// What runs with state take from the heap.

#include "heap/heap_meter.h"
#include "state/state_graph.h"

namespace inlay::test {
namespace {

using HeapOfState = StateGraph;

TEST_F(HeapOfState, StepsAfterTheFirstAllocateNothing) {
  const SymbolVar x = declare_rows();
  const SymbolVar grown = keep("k", append(declare_cache("k", 64), x));
  const SymbolVar m = declare("past.m", {4, 4});
  const SymbolVar window = declare("past.w", {2, 5, 4});
  const SymbolVar cache = declare_cache("b", 64);
  keep("m", opr::matmul(m, m));
  keep("w",
       opr::Subtensor::make(append(window, x), {opr::AxisIndexer::make_interval(1, number(-5), {}, {})}));
  give("y", opr::Attention::make({x, grown, grown}, {.query_heads = 1, .key_heads = 1}).output +
                keep("h", declare("past.h", {4}) + 1));
  keep("b", choose(declare_flag("c"), [&] { return append(cache, x); }, [&] { return cache; }));
  for (const bool as_float16 : {false, true}) {
    options().float16_state = as_float16;
    Session session = compile();
    run_on(session, {{"x", rows(3, 1)}, {"c", flag(true)}});
    session.bind_input("x", rows(1, 1));
    const HeapMeter meter;
    for (int step = 0; step < 40; ++step) session.run();
    session.truncate_state(7);
    session.run();
    EXPECT_EQ(meter.allocations(), 0);
    EXPECT_EQ(session.state_length(), 8);
  }
}

TEST_F(HeapOfState, ForkHoldsItsStateOnce) {
  constexpr int64_t kBytes = 64 << 10;
  keep("h", declare("past.h", {kBytes / 4}) + 1);
  Session session = compile();
  session.run();
  const HeapMeter meter;
  Session fork = session.fork();
  fork.run();
  EXPECT_LT(meter.peak_bytes(), kBytes * 3 / 2);
  EXPECT_EQ(held(fork, "h").back(), 2);
}

}  // namespace
}  // namespace inlay::test

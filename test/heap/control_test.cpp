// What runs with branches, loops and data-dependent shapes take from the heap.

#include "control/control_graph.h"
#include "heap/heap_meter.h"

namespace inlay::test {
namespace {

class HeapOfBodies : public ControlGraph {
 protected:
  static int64_t allocations_of_run(Session& session, const Feed& feed) {
    for (const auto& [name, tensor] : feed) session.bind_input(name, tensor);
    const HeapMeter meter;
    session.run();
    return meter.allocations();
  }
};

TEST_F(HeapOfBodies, LaterRunsOfBranchesAndLoopsAllocateNothing) {
  const SymbolVar x = declare("x", {8, 8});
  const SymbolVar c = declare_flag("c");
  Session session = compile(repeat(declare_count("trips"), x, [&](SymbolVar value) {
    return choose(
        c, [&] { return opr::matmul(value, weights({8, 8})); }, [&] { return opr::relu(value) + x; });
  }));
  run(session, {{"x", *random_tensor({8, 8})}, {"c", flag(true)}, {"trips", count(1)}});
  run(session, {{"c", flag(false)}});
  EXPECT_EQ(allocations_of_run(session, {{"trips", count(7)}}), 0);
  EXPECT_EQ(allocations_of_run(session, {{"c", flag(true)}, {"trips", count(4)}}), 0);
}

TEST_F(HeapOfBodies, LaterRunsWithABoundedShapeAllocateNothing) {
  const SymbolVar x = declare("x", {3});
  const SymbolVar kept = opr::compress(x, is_less(x.make_scalar_dt(0), x), 0);
  Session session = compile(opr::reduce_ax_sum(kept * kept, 0));
  run(session, {{"x", floats({1, -1, 2})}});
  EXPECT_EQ(allocations_of_run(session, {{"x", floats({-1, 5, 2})}}), 0);
  EXPECT_EQ(allocations_of_run(session, {{"x", floats({1, 5, 2})}}), 0);
}

// Planning allocates far more often than loading a plan does.
TEST_F(HeapOfBodies, PlansMadeDuringARunAreCached) {
  const SymbolVar steps =
      opr::TypeCvt::make(opr::range(number(0), declare_count("n"), number(1)), dtype::Float32());
  Session session = compile(opr::reduce_ax_sum(opr::softmax(steps * steps, 0) * steps, 0));
  run(session, {{"n", count(5)}});
  const int64_t planning = allocations_of_run(session, {{"n", count(6)}});
  EXPECT_LT(allocations_of_run(session, {{"n", count(5)}}), planning / 4);
  EXPECT_EQ(allocations_of_run(session, {}), 0);
  Session fork = session.fork();
  EXPECT_LT(allocations_of_run(fork, {{"n", count(6)}}), planning / 4);
}

}  // namespace
}  // namespace inlay::test

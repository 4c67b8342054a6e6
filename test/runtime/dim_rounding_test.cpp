// GraphOptions::round_up_dims.

#include <gtest/gtest.h>

#include <numeric>

#include "inlay/inlay.h"

namespace inlay {
namespace {

/// Doubles an input of (rows, columns).
class RoundedDims : public testing::Test {
 protected:
  Session compile() {
    const SymbolVar x =
        opr::Input::make(*graph_, dtype::Float32(), {Dim::symbol("rows"), Dim::symbol("columns")}, "x",
                         opr::Input::Unbounded::kReplan);
    graph_->options().round_up_dims = true;
    graph_->options().threads = 1;
    return graph_->compile_session({{"x", x}}, {{"y", x * 2}});
  }

  static void run(Session& session, size_t rows, size_t columns) {
    const HostTensorND x({}, {rows, columns}, dtype::Float32());
    std::iota(x.ptr<float>(), x.ptr<float>() + rows * columns, 0.F);
    session.bind_input("x", x);
    session.run();
    const HostTensorND y = session.output("y");
    ASSERT_EQ(y.shape(), x.shape());
    for (size_t i = 0; i < rows * columns; ++i) ASSERT_EQ(y.ptr<float>()[i], 2 * x.ptr<float>()[i]);
  }

  /// The elements that the present plan has room for.
  static size_t room(Session& session) { return session.summary().io_bytes / (2 * sizeof(float)); }

  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
};

TEST_F(RoundedDims, OnlyADimThatLeavesItsFirstValueIsRounded) {
  Session session = compile();
  run(session, 5, 100);
  EXPECT_EQ(room(session), 5 * 100);
  for (size_t rows = 9; rows <= 16; ++rows) run(session, rows, 100);
  EXPECT_EQ(room(session), 16 * 100);
  run(session, 1, 101);
  EXPECT_EQ(room(session), 1 * 128);
  run(session, 5, 100);
  EXPECT_EQ(room(session), 5 * 100);
  EXPECT_EQ(session.plan_count(), 3);
}

TEST_F(RoundedDims, TheRulesOfADimStillHold) {
  graph_->options().dim_multiples["rows"] = 6;
  graph_->options().min_dims["columns"] = 7;
  Session session = compile();
  run(session, 6, 9);
  run(session, 18, 7);
  EXPECT_EQ(room(session), 30 * 8);
  EXPECT_THROW(run(session, 20, 7), InvalidArgument);
  EXPECT_THROW(run(session, 18, 6), InvalidArgument);
}

TEST_F(RoundedDims, ABoundThatMissesTheLimitGivesWayToTheValues) {
  graph_->options().memory_limit = 32 << 20;
  Session session = compile();
  run(session, 1, 1);
  for (const size_t rows : {1025, 1026, 1025}) {
    run(session, rows, 1025);
    EXPECT_EQ(room(session), rows * 1025);
  }
  EXPECT_EQ(session.plan_count(), 3);
  EXPECT_THROW(run(session, 2047, 2047), NotEnoughMemory);
  run(session, 3, 3);
  EXPECT_EQ(room(session), 4 * 4);
}

}  // namespace
}  // namespace inlay

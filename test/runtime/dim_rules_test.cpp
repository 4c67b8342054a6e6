// A dim's least value, and that it is a multiple of something.

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {
namespace {

class DimRules : public testing::Test {
 protected:
  Session compile() { return graph->compile_session({{"x", x}}, {{"y", y}, {"n", length}}); }

  static void expect_runs(Session& session, size_t n) {
    run_on(session, {{"x", *counting({n})}});
    EXPECT_EQ(session.output("y").shape().extent(0), n * 2);
    EXPECT_EQ(values_of(session.output("y")).back(), static_cast<float>(n));
    EXPECT_EQ(values_of<int64_t>(session.output("n")), std::vector{static_cast<int64_t>(n)});
  }

  static void expect_rules_checked(Session& session) {
    const auto expect_refused = [&](size_t n, const std::string& why) {
      expect_error([&] { run_on(session, {{"x", *counting({n})}}); }, {"input 'x'", why});
    };
    expect_runs(session, 8);
    expect_refused(4, "dim 'n' 4, below its least value of 6");
    expect_refused(0, "dim 'n' 0, below its least value of 6");
    expect_refused(10, "dim 'n' 10, not a multiple of 4");
    expect_runs(session, 20);
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  GraphOptions& options = graph->options();
  SymbolVar x =
      opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("n")}, "x", opr::Input::Unbounded::kReplan);
  SymbolVar y = opr::Concat::make({x, x}, 0) + 1;
  SymbolVar length = opr::integers(*graph, {Dim::symbol("n")});
};

TEST_F(DimRules, AreCheckedOnEveryRunWithOrWithoutABound) {
  options.min_dims["n"] = 6;
  options.dim_multiples["n"] = 4;
  Session replanning = compile();
  expect_rules_checked(replanning);
  options.max_dims["n"] = 22;
  Session bounded = compile();
  expect_rules_checked(bounded);
  EXPECT_EQ(bounded.plan_count(), 1U);
  EXPECT_EQ(bounded.summary().io_bytes, 3 * 20 * sizeof(float) + sizeof(int64_t));
}

TEST_F(DimRules, AreSaved) {
  options.min_dims["n"] = 6;
  options.dim_multiples["n"] = 4;
  options.max_dims["n"] = 22;
  const ScratchFolder folder;
  compile().save(folder.path("plan"));
  Session loaded = Session::load(folder.path("plan"));
  EXPECT_EQ(loaded.min_dims(), options.min_dims);
  EXPECT_EQ(loaded.dim_multiples(), options.dim_multiples);
  EXPECT_EQ(loaded.max_dims(), options.max_dims);
  expect_rules_checked(loaded);
}

TEST_F(DimRules, MayLeaveOneValue) {
  options.min_dims["n"] = 6;
  options.dim_multiples["n"] = 4;
  options.max_dims["n"] = 11;
  Session session = compile();
  expect_runs(session, 8);
  expect_error([&] { run_on(session, {{"x", *counting({9})}}); }, {"not a multiple of 4"});
}

TEST_F(DimRules, LeaveTheUsersDimInReportsAndEvents) {
  options.dim_multiples["n"] = 4;
  options.max_dims["n"] = 22;
  y = opr::matmul(opr::exp(x).reshape({-1, 2}), opr::ImmutableTensor::make(*graph, *counting({2, 3})));
  Session session = compile();
  const PlanSummary summary = session.summary();
  const PlanSummary::Var& first = summary.arenas.at(0).chunks.at(0).vars.at(0);
  EXPECT_EQ(first.type, "float32 (n)");
  EXPECT_EQ(first.type_at_bounds, "float32 (20)");
  EXPECT_EQ(summary.arenas[0].chunks[0].vars.at(1).type, "float32 (n/2, 2)");
  std::optional<int64_t> seen;
  const auto subscription = session.event().register_receiver<event::BeforeKernel>(
      [&](const event::BeforeKernel& kernel) { seen = kernel.dims->find("n"); });
  run_on(session, {{"x", *counting({12})}});
  EXPECT_EQ(seen, 12);
}

TEST_F(DimRules, MustMakeSense) {
  using Settings = std::map<std::string, int64_t>;
  const auto expect_refused = [&](const Settings& min, const Settings& multiples, const std::string& why) {
    options.min_dims = min;
    options.dim_multiples = multiples;
    expect_error([&] { compile(); }, {why});
  };
  expect_refused({{"m", 1}}, {}, "no input has a dim 'm'");
  expect_refused({}, {{"m", 2}}, "no input has a dim 'm'");
  expect_refused({{"n", -1}}, {}, "dim 'n' cannot be -1");
  expect_refused({}, {{"n", 0}}, "dim 'n' cannot be a multiple of 0");
  expect_refused({}, {{"n", -4}}, "dim 'n' cannot be a multiple of -4");
  expect_refused({{"n", INT64_MAX}}, {{"n", 2}}, "there is none from");
  options.max_dims["n"] = 22;
  expect_refused({{"n", 23}}, {}, "dim 'n' has the least value 23, above its bound of 22");
  expect_refused({}, {{"n", 32}}, "dim 'n' must be a multiple of 32, but there is none from 1 to 22");
  expect_refused({{"n", 17}}, {{"n", 8}}, "there is none from 17 to 22");
  options.fixed_dims["n"] = 10;
  expect_refused({{"n", 11}}, {}, "dim 'n' is fixed at 10, below its least value of 11");
  expect_refused({}, {{"n", 4}}, "dim 'n' is fixed at 10, not a multiple of 4");
}

}  // namespace
}  // namespace inlay::test

#include "inlay/runtime/growing_dims.h"

#include "support/graphs.h"
#include "support/sessions.h"

namespace inlay::test {
namespace {

using Names = std::vector<std::string>;
using Lengths = std::vector<size_t>;

class GrowingDims : public testing::Test {
 protected:
  /// Has an input for each dim, of the same name.
  Session compile(const Names& dims) {
    std::vector<NamedVar> inputs;
    std::vector<NamedVar> outputs;
    for (const std::string& dim : dims) {
      inputs.push_back({dim, opr::Input::make(*graph_, dtype::Float32(), {Dim::symbol(dim)}, dim,
                                              opr::Input::Unbounded::kReplan)});
      outputs.push_back({dim, inputs.back().var + 1});
    }
    return graph_->compile_session(inputs, outputs);
  }

  static void run(Session& session, const Lengths& lengths) {
    for (size_t i = 0; i < lengths.size(); ++i)
      session.bind_input(session.inputs()[i].name, *random_tensor({lengths[i]}));
    session.run();
  }

  /// The number of plans at which a new session with one dim warns, or 0.
  size_t plans_until_warning(const Lengths& lengths) {
    warnings_.clear();
    Session session = compile({"n"});
    for (const size_t length : lengths) {
      run(session, {length});
      if (!warnings_.empty()) return session.plan_count();
    }
    return 0;
  }

  std::shared_ptr<ComputingGraph> graph_ = make_graph();
  std::vector<event::GrowingDims> warnings_;
  EventBus::Subscription listener_ = graph_->event().register_receiver<event::GrowingDims>(
      [this](const event::GrowingDims& warning) { warnings_.push_back(warning); });
};

TEST_F(GrowingDims, ADecoderIsToldOnceOfAllThatGrow) {
  Session session = compile({"batch", "seq", "past", "total"});
  run(session, {1, 7, 0, 7});
  for (size_t past = 7; past < 24; ++past) {
    run(session, {1, 1, past, past + 1});
    ASSERT_EQ(warnings_.size(), session.plan_count() < 5 ? 0u : 1u);
  }
  EXPECT_EQ(warnings_[0].dims, (Names{"past", "total"}));
  EXPECT_EQ(
      warnings_[0].message,
      "dim 'past' and dim 'total' keep growing, and every new size is planned again; for one plan, give "
      "each a bound in max_dims, or with --max past=N --max total=N");
}

TEST_F(GrowingDims, ABoundedDimIsNotNamed) {
  graph_->options().max_dims["past"] = 16;
  Session session = compile({"past", "total"});
  for (size_t past = 0; past < 8; ++past) run(session, {past, 1});
  EXPECT_TRUE(warnings_.empty());
  for (size_t past = 1; past < 8; ++past) run(session, {past, past + 1});
  ASSERT_EQ(warnings_.size(), 1u);
  EXPECT_EQ(warnings_[0].dims, Names{"total"});
}

TEST_F(GrowingDims, ALateStreakMustBeEvenOrLong) {
  EXPECT_EQ(plans_until_warning({1, 2, 4, 8, 16}), 5u);
  EXPECT_EQ(plans_until_warning({50, 3, 5, 7, 9, 11, 13}), 7u);
  EXPECT_EQ(plans_until_warning({50, 1, 2, 4, 5, 8, 9, 11, 12, 15, 16, 18, 21}), 13u);
}

TEST_F(GrowingDims, ShapesThatVaryOrAlternateAreLeftAlone) {
  graph_->options().plan_cache_size = 1;
  EXPECT_EQ(plans_until_warning({1, 9, 1, 9, 1, 9, 1, 9}), 0u);
  EXPECT_EQ(plans_until_warning({1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 1}), 0u);
  EXPECT_EQ(plans_until_warning({9, 8, 7, 6, 5, 4, 3}), 0u);
  EXPECT_EQ(plans_until_warning({12, 3, 7, 8, 15, 22, 31, 5, 18, 11}), 0u);
  Session session = compile({"height", "width"});
  for (size_t height = 1; height < 14; ++height) run(session, {height, 20 - height});
  EXPECT_TRUE(warnings_.empty());
}

TEST_F(GrowingDims, ForksCountTogether) {
  Session session = compile({"n"});
  Session fork = session.fork();
  for (size_t n = 1; n <= 5; ++n) run(n % 2 == 0 ? fork : session, {n});
  EXPECT_EQ(warnings_.size(), 1u);
  for (size_t n = 6; n <= 12; ++n) run(fork, {n});
  EXPECT_EQ(warnings_.size(), 1u);
}

TEST_F(GrowingDims, AnInputWithoutADeclaredShapeIsNamedWithItsAxis) {
  const auto host = random_tensor({2, 1});
  const auto executable = graph_->compile({{opr::Host2DeviceCopy::make(*graph_, host, "tokens") + 1, {}}});
  for (size_t n = 1; n <= 5; ++n) {
    *host = *random_tensor({2, n});
    executable->run();
  }
  ASSERT_EQ(warnings_.size(), 1u);
  EXPECT_EQ(warnings_[0].dims, Names{"tokens[1]"});
  EXPECT_TRUE(warnings_[0].message.starts_with("axis 1 of input 'tokens' keeps growing"));
  EXPECT_NE(warnings_[0].message.find("make_symbolic"), std::string::npos);
}

TEST_F(GrowingDims, OnlyAWarningWithoutAReceiverGoesToStandardError) {
  const auto written = [&] {
    testing::internal::CaptureStderr();
    plans_until_warning({1, 2, 3, 4, 5, 6, 7});
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(written(), "");
  listener_.reset();
  graph_->event().register_receiver_permanent<event::StaticMemAlloc>([](const auto&) {});
  EXPECT_EQ(
      written(),
      "inlay: warning: dim 'n' keeps growing, and every new size is planned again; for one plan, give it "
      "a bound in max_dims, or with --max n=N\n");
  graph_->event().register_receiver_permanent<event::GrowingDims>([](const auto&) {});
  EXPECT_EQ(written(), "");
}

}  // namespace
}  // namespace inlay::test

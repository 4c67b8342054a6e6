#include <cmath>
#include <set>

#include "onnx/session_node.h"

namespace inlay::test {
namespace {

class RandomNumbers : public SessionNodeTest {
 protected:
  static Reals draw(Session& session, const Feed& feed = {}, const std::string& output = "y") {
    run_on(session, feed);
    return reals_of(session.output(output));
  }

  static Feed zeros(size_t count) { return {{"x", Operand{kFloat, {count}, Reals(count)}.tensor()}}; }

  template <class Condition>
  static double share(const Reals& values, const Condition& holds) {
    return static_cast<double>(std::ranges::count_if(values, holds)) / static_cast<double>(values.size());
  }

  const std::string seed_ = float_attribute("seed", 7);
  const std::string many_ = ints_attribute("shape", {200, 201});
  const std::string open_x_to_y_ = graph_input("x", {"n"}) + graph_output("y");
};

TEST_F(RandomNumbers, NormalOnesHaveTheirQuantilesAndIndependentNeighbours) {
  Session session = compile(graph_of(
      "RandomNormal", {}, seed_ + many_ + float_attribute("mean", 3) + float_attribute("scale", 2), 0));
  const Reals values = draw(session);
  for (const double z : {-2.5, -1.0, 0.0, 0.5, 2.0})
    EXPECT_NEAR(share(values, [&](double x) { return x < 3 + 2 * z; }), std::erfc(-z / std::sqrt(2)) / 2,
                0.008);
  double covariance = 0;
  for (size_t i = 1; i < values.size(); ++i) covariance += (values[i] - 3) * (values[i - 1] - 3);
  EXPECT_NEAR(covariance / static_cast<double>(values.size()), 0, 0.08);
}

TEST_F(RandomNumbers, UniformOnesNeverRoundToTheirEnd) {
  for (const int type : {kFloat16, kBFloat16, kFloat, kDouble}) {
    Session session = compile(graph_of("RandomUniform", {},
                                       seed_ + many_ + int_attribute("dtype", type) +
                                           float_attribute("low", -1) + float_attribute("high", 3),
                                       0));
    const Reals values = draw(session);
    EXPECT_EQ(share(values, [](double x) { return x >= -1 && x < 3; }), 1);
    EXPECT_NEAR(share(values, [](double x) { return x < 0; }), 0.25, 0.01);
  }
}

TEST_F(RandomNumbers, ASeedFixesTheSequenceForAnyThreadsAndInASavedPlan) {
  const std::string graph = graph_of("RandomNormal", {}, seed_ + many_, 0);
  Session first = compile(graph, {.threads = 1});
  Session second = compile(graph, {.threads = 3});
  std::set<Reals> runs{draw(first), draw(first)};
  EXPECT_EQ(runs.size(), 2);
  Session loaded = reloaded(first);
  for (int run = 0; run < 2; ++run) {
    expect_same_bits(second, loaded, {});
    EXPECT_EQ(runs.erase(reals_of(loaded.output("y"))), 1);
  }
}

TEST_F(RandomNumbers, WithoutASeedEachGraphAndEachLoadedPlanDiffers) {
  const std::string graph = graph_of("RandomUniform", {}, ints_attribute("shape", {8}), 0);
  Session first = compile(graph);
  Session second = compile(graph);
  Session loaded = reloaded(first);
  EXPECT_EQ((std::set{draw(first), draw(second), draw(loaded)}.size()), 3);
}

TEST_F(RandomNumbers, ANewPlanDoesNotRepeatTheLastOne) {
  Session session = compile(open_x_to_y_ + node("RandomUniformLike", {"x"}, {"y"}, seed_));
  std::set<double> firsts;
  for (const size_t count : {4, 5, 4, 6}) {
    const Reals values = draw(session, zeros(count));
    ASSERT_EQ(values.size(), count);
    firsts.insert(values[0]);
  }
  EXPECT_EQ(firsts.size(), 4);
}

TEST_F(RandomNumbers, EqualNodesAreNotMerged) {
  const auto difference = [&](const std::string& fields) {
    return compile(open_x_to_y_ + node("RandomNormalLike", {"x"}, {"a"}, fields) +
                       node("RandomNormalLike", {"x"}, {"b"}, fields) + node("Sub", {"a", "b"}, {"y"}),
                   {.max_dims = {{"n", 8}}});
  };
  Session unseeded = difference("");
  EXPECT_NE(draw(unseeded, zeros(4)), Reals(4));
  // Each node counts its own draws, so equal seeds stay in step.
  Session seeded = difference(seed_);
  Session loaded = reloaded(seeded);
  EXPECT_EQ(draw(loaded, zeros(4)), Reals(4));
}

TEST_F(RandomNumbers, BernoulliFollowsItsProbabilities) {
  for (const double p : {0.0, 0.2, 1.0}) {
    Session session = compile(graph_of("Bernoulli", {{kFloat, {20000}, Reals(20000, p)}},
                                       seed_ + int_attribute("dtype", kInt32), 0));
    EXPECT_NEAR(share(draw(session), [](double x) { return x == 1; }), p, p == 0.2 ? 0.01 : 0);
  }
}

TEST_F(RandomNumbers, MultinomialFollowsTheSoftmaxOfEachRow) {
  constexpr int64_t kSamples = 20000;
  const Operand logits{kFloat, {2, 3}, {1000, 1000 + std::log(3.0), -HUGE_VAL, -HUGE_VAL, -5, -5}};
  Session session =
      compile(graph_of("Multinomial", {logits}, seed_ + int_attribute("sample_size", kSamples), 0));
  const Reals classes = draw(session);
  const Reals expected{0.25, 0.75, 0, 0, 0.5, 0.5};
  for (int i = 0; i < 6; ++i) {
    const Reals row(classes.begin() + i / 3 * kSamples, classes.begin() + (i / 3 + 1) * kSamples);
    EXPECT_NEAR(share(row, [&](double x) { return x == i % 3; }), expected[i], expected[i] / 30);
  }
}

TEST_F(RandomNumbers, BadOperandsAreNamed) {
  expect_node_refused("RandomNormalLike", {{kInt32, {1}, {0}}}, "", {"floats, not int32"});
  expect_node_refused("RandomUniform", {}, ints_attribute("shape", {-1}), {"extent"});
  expect_node_refused("Multinomial", {{kFloat, {1, 0}, {}}}, "", {"number of classes"});
  Session session = compile(graph_of("Multinomial", {{kFloat, {2, 2}, {0, 0, 1, NAN}}}, "", 0));
  expect_error<InvalidArgument>([&] { session.run(); }, {"row 1", "NaN"});
}

}  // namespace
}  // namespace inlay::test

// The option `float16_state`.

#include "state/state_graph.h"

namespace inlay::test {
namespace {

class Float16State : public StateGraph {
 protected:
  Float16State() { options().float16_state = true; }

  static SymbolVar rounded(SymbolVar var) {
    return opr::TypeCvt::make(opr::TypeCvt::make(var, dtype::Float16()), dtype::Float32());
  }
  static float rounded(float value) { return static_cast<float>(static_cast<Half>(value)); }
};

TEST_F(Float16State, RoundsWhatItStoresAndLeavesOtherTypes) {
  const SymbolVar h = declare("past.h", {1});
  give("y", h);
  give("z", keep("h", h + declare("x", {1})));
  keep("n", declare("past.n", {}, dtype::Int64()) + 100'001);
  Session session = compile();
  EXPECT_EQ(session.states().at(0).dtype, dtype::Float16());
  EXPECT_EQ(session.states().at(1).dtype, dtype::Int64());
  session.set_state("past.h", floats({0.3F}));
  float expected = rounded(0.3F);
  for (int step = 0; step < 3; ++step) {
    EXPECT_EQ(run(session, {{"x", floats({0.1F})}}), Floats{expected});
    EXPECT_EQ(values_of(session.output("z")), Floats{expected + 0.1F});
    expected = rounded(expected + 0.1F);
  }
  EXPECT_EQ(values_of<int64_t>(session.state("past.n")), std::vector<int64_t>{300'003});
}

TEST_F(Float16State, AttentionReadsTheHalvesWhereTheyLie) {
  constexpr int64_t kCapacity = 4096;
  const Dims cached{1, 2, Dim::symbol("past"), 16};
  const SymbolVar q = declare("q", {1, 4, Dim::symbol("seq"), 16});
  const SymbolVar x = declare("x", {1, 2, Dim::symbol("seq"), 16});
  const SymbolVar keys = declare("past.k", cached);
  const SymbolVar values = declare("past.v", cached);
  const auto attend = [&](SymbolVar key, SymbolVar value) {
    const opr::Attention::Result result =
        opr::Attention::make({q, key, value, {}, keys, values}, {.is_causal = true});
    outputs = {{"y", result.output}, {"present.k", result.present_key}, {"present.v", result.present_value}};
    return compile();
  };
  options().max_dims["past"] = kCapacity;
  Session session = attend(x, x * 3);
  options().state = {};
  Session by_hand = attend(rounded(x), rounded(x * 3));

  Feed feed{{"past.k", filled({1, 2, 0, 16}, 0)}, {"past.v", filled({1, 2, 0, 16}, 0)}};
  for (const uint32_t seq : {3, 1, 2}) {
    const Feed step{{"q", *random_tensor({1, 4, seq, 16}, seq)},
                    {"x", *random_tensor({1, 2, seq, 16}, seq + 9)}};
    for (const auto& [name, tensor] : feed) by_hand.bind_input(name, tensor);
    const Floats expected = run(by_hand, step);
    const Floats actual = run(session, step);
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) ASSERT_NEAR(actual[i], expected[i], 1e-5);
    for (const std::string name : {"k", "v"})
      feed["past." + name] = HostTensorND().copy_from(by_hand.output("present." + name));
  }
  EXPECT_EQ(count_steps(session, "attention"), 1);
  EXPECT_EQ(mentions(session, "appended in a state"), 2);
  EXPECT_EQ(session.summary().state_bytes, 2 * kCapacity * 32 * 2);
  EXPECT_LT(session.arena_bytes(), session.summary().state_bytes / 4);
}

}  // namespace
}  // namespace inlay::test

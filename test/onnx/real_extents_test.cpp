#include <cmath>
#include <functional>

#include "onnx/fixture.h"

namespace inlay::test {
namespace {

class RealExtents : public OnnxTest {
 protected:
  static constexpr size_t kLongest = 40;

  /// `nodes` turn "n", the length of "x" as a float, into "r". The output is as long as "r" says.
  LoadedModel load_sized_by(const std::string& nodes) {
    std::string constants;
    for (const float number : {-5.0F, 0.1F, 0.75F, 1.0F, 2.0F, 3.0F, 7.0F}) {
      constants +=
          node("Constant", {}, {std::to_string(number).substr(0, 4)}, float_attribute("value_float", number));
    }
    LoadedModel loaded =
        load(graph_input("x", {"n"}) + graph_output("y") + constants + node("Shape", {"x"}, {"shape"}) +
             node("Cast", {"shape"}, {"n"}, int_attribute("to", kFloat)) + nodes +
             node("Cast", {"r"}, {"count"}, int_attribute("to", kInt64)) +
             node("Abs", {"count"}, {"length"}) + node("ReduceSum", {"x"}, {"sum"}) +
             node("Expand", {"sum", "length"}, {"long"}) + node("Neg", {"long"}, {"y"}));
    loaded.options().max_dims["n"] = kLongest;
    return loaded;
  }

  /// Returns whether the length was known before the run.
  bool expect_lengths(const std::string& nodes, const std::function<float(float)>& formula) {
    LoadedModel loaded = load_sized_by(nodes);
    for (size_t n = 1; n <= kLongest; ++n) {
      const auto length = static_cast<size_t>(std::abs(formula(static_cast<float>(n))));
      EXPECT_EQ(loaded.run({*random_tensor({n})})[0].shape(), TensorShape{length})
          << "for " << n << " in " << nodes;
    }
    return loaded.model().outputs[0].var.type().has_known_shape();
  }
};

TEST_F(RealExtents, FollowASamePadding) {
  EXPECT_TRUE(expect_lengths(node("Div", {"n", "3.00"}, {"a"}) + node("Ceil", {"a"}, {"b"}) +
                                 node("Mul", {"b", "3.00"}, {"c"}) + node("Sub", {"c", "n"}, {"d"}) +
                                 node("Clip", {"d", "1.00"}, {"e"}) + node("Div", {"e", "2.00"}, {"r"}),
                             [](float n) { return std::max(std::ceil(n / 3) * 3 - n, 1.0F) / 2; }));
}

TEST_F(RealExtents, FollowAnExtentThatCancels) {
  EXPECT_TRUE(expect_lengths(node("Add", {"n", "3.00"}, {"a"}) + node("Sub", {"a", "n"}, {"r"}),
                             [](float) { return 3.0F; }));
}

TEST_F(RealExtents, RoundNegativeFractionsAsFloatsDo) {
  const std::string shifted = node("Mul", {"n", "0.75"}, {"a"}) + node("Add", {"a", "-5.0"}, {"b"});
  EXPECT_TRUE(expect_lengths(shifted + node("Neg", {"b"}, {"r"}), [](float n) { return n * 0.75F - 5; }));
  EXPECT_TRUE(expect_lengths(shifted + node("Floor", {"b"}, {"r"}),
                             [](float n) { return std::floor(n * 0.75F - 5); }));
  EXPECT_TRUE(
      expect_lengths(shifted + node("Ceil", {"b"}, {"r"}), [](float n) { return std::ceil(n * 0.75F - 5); }));
}

TEST_F(RealExtents, RoundAsFloatsDoBeyondTheSignificand) {
  constexpr float kAlmostOne = 1023.0F / 1024;
  const std::string to_int64 = int_attribute("to", kInt64);
  const std::string graph = graph_input("x", {"0", "n"}) + graph_output("y") + graph_output("z") +
                            node("Constant", {}, {"c"}, float_attribute("value_float", kAlmostOne)) +
                            node("Shape", {"x"}, {"shape"}) +
                            node("Cast", {"shape"}, {"n"}, int_attribute("to", kFloat)) +
                            node("Add", {"n", "c"}, {"sum"}) + node("Cast", {"sum"}, {"y"}, to_int64) +
                            node("Sub", {"sum", "n"}, {"small"}) + node("Cast", {"small"}, {"z"}, to_int64);
  for (const int64_t n : {7, 40'000, (1 << 24) + 1}) {
    for (const std::string_view mode : {"replanned", "fixed", "bounded"}) {
      LoadedModel loaded = load(graph);
      if (mode == "fixed") loaded.options().fixed_dims["n"] = n;
      if (mode == "bounded") loaded.options().max_dims["n"] = n;
      const auto outputs = loaded.run({tensor_of({0, static_cast<size_t>(n)}, Floats())});
      const auto real = static_cast<float>(n);
      EXPECT_EQ(values_of<int64_t>(outputs[0]).at(1), static_cast<int64_t>(real + kAlmostOne)) << mode;
      EXPECT_EQ(values_of<int64_t>(outputs[1]).at(1), static_cast<int64_t>(real + kAlmostOne - real)) << mode;
    }
  }
}

TEST_F(RealExtents, AreStaticOnlyUnderBoundsThatKeepThemExact) {
  LoadedModel loaded = load_sized_by(node("Mul", {"n", "0.75"}, {"r"}));
  EXPECT_TRUE(loaded.compile().summary().dynamic_tensors.empty());
  loaded.options().max_dims["n"] = 1 << 23;
  EXPECT_FALSE(loaded.compile().summary().dynamic_tensors.empty());
  EXPECT_EQ(loaded.run({*random_tensor({10})})[0].shape(), TensorShape{7});
}

TEST_F(RealExtents, LeaveInexactArithmeticToTheKernels) {
  EXPECT_FALSE(expect_lengths(node("Mul", {"n", "0.10"}, {"r"}), [](float n) { return n * 0.1F; }));
  EXPECT_FALSE(expect_lengths(node("Div", {"n", "7.00"}, {"a"}) + node("Mul", {"a", "7.00"}, {"r"}),
                              [](float n) { return n / 7 * 7; }));
  EXPECT_FALSE(expect_lengths(node("Sqrt", {"n"}, {"r"}), [](float n) { return std::sqrt(n); }));
}

}  // namespace
}  // namespace inlay::test

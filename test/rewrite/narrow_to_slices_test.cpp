#include <random>

#include "inlay/inlay.h"
#include "rewrite_check.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {
namespace {

constexpr int kOpenEnd = std::numeric_limits<int>::max();

class NarrowToSlices : public RewriteTest {
 protected:
  void SetUp() override {
    graph_->options().after_pass = [this](std::string_view pass, const std::string&) {
      narrowings_ += pass == "narrow_to_slices" ? 1 : 0;
    };
  }

  size_t arena() const { return plan_.arenas.at(0).bytes; }
  SymbolVar declare(Dims shape) { return opr::Input::make(*graph_, dtype::Float32(), std::move(shape)); }
  SymbolVar conv(SymbolVar x, size_t channels, size_t taps, const opr::Window& window) {
    const auto depth = static_cast<size_t>(x.type().shape[1].value());
    return opr::conv(x, constant({channels, depth, taps, taps}), constant({channels}), {.window = window});
  }

  /// Tokens are (batch, length, 16).
  SymbolVar block(SymbolVar x) {
    const SymbolVar normal = opr::layer_norm(x, constant({16}), {}, {});
    const SymbolVar scores = opr::matmul(dense(normal, 16), shuffle(dense(normal, 16), {0, 2, 1}));
    x = x + dense(opr::matmul(opr::softmax(scores, -1), dense(normal, 16)), 16);
    return x + dense(opr::relu(dense(x, 32)), 16);
  }

  /// As `compare`, for one plan at several shapes, and for its saved form. Gives the plan's arena.
  size_t compare_at(SymbolVar x, SymbolVar y, const std::vector<TensorShape>& shapes) {
    graph_->options().poison_dead_memory = true;
    graph_->options().enable_fusion = false;
    Session plain = graph_->compile_session({{"x", x}}, {{"y", y}});
    graph_->options().enable_fusion = true;
    Session narrowed = graph_->compile_session({{"x", x}}, {{"y", y}});
    narrowed.save(folder_.path("plan.inlay"));
    Session loaded = Session::load(folder_.path("plan.inlay"), {.threads = 1});
    for (const TensorShape& shape : shapes) {
      SCOPED_TRACE(shape.to_string());
      const Feed feed{{"x", *random_tensor(shape)}};
      run_on(plain, feed);
      expect_same_bits(narrowed, loaded, feed);
      EXPECT_EQ(narrowed.output("y").shape(), plain.output("y").shape());
      const Floats expected = values_of(plain.output("y"));
      const Floats actual = values_of(narrowed.output("y"));
      for (size_t i = 0; i < expected.size() && !HasFailure(); ++i)
        EXPECT_NEAR(actual.at(i), expected[i], 2e-5);
    }
    return narrowed.arena_bytes();
  }

  SymbolVar random_layer(SymbolVar x, std::minstd_rand& random) {
    const auto pick = [&](int64_t count) {
      return static_cast<int64_t>(random() % static_cast<size_t>(count));
    };
    const int64_t taps = 1 + pick(3);
    opr::Window window{.strides = {1 + pick(4) / 3, 1 + pick(2)}, .dilations = {1 + pick(2), 1}};
    if (pick(4) == 0) {
      window.padding = opr::Window::Padding::kSameUpper;
    } else {
      window.pads_begin = {pick(taps), pick(taps)};
      window.pads_end = {pick(taps), pick(taps)};
    }
    const opr::Window same{.pads_begin = {1, 1}, .pads_end = {1, 1}};
    switch (pick(6)) {
      case 0: return opr::average_pool(x, {{taps, taps}, window, pick(2) == 0}, pick(2) == 0);
      case 1: return opr::max_pool(x, {{3, 3}, same});
      case 2: return x + conv(opr::relu(conv(x, 4, 3, same)), 4, 3, same);
      case 3: return shuffle(opr::softmax(x, 1), {0, 1, 3, 2});
      default: return opr::tanh(conv(x, 4, static_cast<size_t>(taps), window));
    }
  }

  size_t narrowings_ = 0;

 private:
  ScratchFolder folder_;
};

TEST_F(NarrowToSlices, LogitsOfTheLastPosition) {
  const SymbolVar logits = dense(block(block(floats({2, 40, 16}))), 4000);
  compare({interval(logits, 1, -1, kOpenEnd)});
  EXPECT_LT(arena(), 2 * 4000 * sizeof(float) + 1024);
  EXPECT_EQ(count("attention"), 2U);
}

TEST_F(NarrowToSlices, LogitsOfTheLastPositionWithinABound) {
  graph_->options().max_dims = {{"batch", 2}, {"length", 40}};
  const SymbolVar x = declare({Dim::symbol("batch"), Dim::symbol("length"), 16});
  const SymbolVar logits = dense(block(block(x)), 4000);
  const size_t most = 2 * 4000 * sizeof(float) + 1024;
  EXPECT_LT(
      compare_at(x, interval(logits, 1, -1, kOpenEnd), {{2, 40, 16}, {1, 1, 16}, {2, 0, 16}, {0, 3, 16}}),
      most);
  EXPECT_LT(compare_at(x, opr::gather(logits, opr::integers(*graph_, {-1}).reshape(TensorShape()), 1),
                       {{2, 40, 16}, {1, 1, 16}}),
            most);
}

TEST_F(NarrowToSlices, ClassifierOnTheFirstToken) {
  const SymbolVar wide = opr::relu(dense(floats({3, 100, 8}), 100));
  compare({dense(opr::select(opr::layer_norm(wide, {}, {}, {}), 1, wide.make_scalar(0)), 5)});
  EXPECT_LT(arena(), 2 * 3 * 100 * sizeof(float));
}

TEST_F(NarrowToSlices, ThroughReshapesAndStrides) {
  const SymbolVar heads = opr::softmax(dense(floats({60, 8}), 24), 1).reshape({20, 3, 4, 6});
  compare({opr::exp(interval(shuffle(heads, {2, 0, 1, 3}), 1, 3, 9, 2))});
  EXPECT_LT(arena(), 60 * 24 * sizeof(float) / 2);
}

TEST_F(NarrowToSlices, ChannelsTakeAPartOfTheWeights) {
  compare({opr::exp(interval(conv(floats({1, 4, 20, 20}), 32, 3, {}), 1, 5, 9))});
  EXPECT_LE(arena(), 4 * 18 * 18 * sizeof(float));
}

TEST_F(NarrowToSlices, DepthwiseChannelsStayWhole) {
  const SymbolVar y = opr::conv(floats({1, 16, 8, 8}), constant({16, 1, 3, 3}), {}, {.groups = 16});
  compare({interval(y, 1, 4, 8)});
  EXPECT_EQ(narrowings_, 0U);
}

TEST_F(NarrowToSlices, TwoSlicesShareTheirHull) {
  const SymbolVar y = opr::softmax(dense(floats({200, 8}), 16), 1);
  compare({interval(y, 0, 10, 14) + interval(y, 0, 26, 30)});
  EXPECT_LE(arena(), 24 * 16 * sizeof(float));
}

TEST_F(NarrowToSlices, NotWhereTheRestIsRead) {
  const SymbolVar y = dense(floats({50, 8}), 16);
  compare({interval(y, 0, 0, 2), opr::Reduce::make(y, opr::Reduce::Mode::MAX, 0)});
  compare({interval(opr::softmax(y, 0), 0, 0, 2)});
  EXPECT_EQ(narrowings_, 0U);
}

TEST_F(NarrowToSlices, NotWhereTheArenaWouldGrow) {
  // The second softmax writes over the first, but could not write over a part of it.
  const SymbolVar y = opr::softmax(opr::softmax(floats({64, 64}), 0), 1);
  compare({interval(y, 0, 0, 32)});
  EXPECT_EQ(arena(), 64 * 64 * sizeof(float));
}

TEST_F(NarrowToSlices, CropAfterConvolutions) {
  const opr::Window same{.pads_begin = {1, 1}, .pads_end = {1, 1}};
  const SymbolVar x = conv(floats({1, 3, 100, 100}), 8, 3, same);
  const SymbolVar y = x + conv(opr::relu(conv(x, 8, 3, same)), 8, 3, same);
  compare({interval(interval(y, 2, 40, 50), 3, 90, 100)});
  EXPECT_LT(arena(), 3 * 8 * 16 * 16 * sizeof(float));
}

TEST_F(NarrowToSlices, RandomCropsOfRandomNetworks) {
  constexpr uint32_t kNetworks = 120;
  for (uint32_t seed = 1; seed <= kNetworks && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::minstd_rand random(seed * 7919);
    const bool is_bounded = seed % 2 == 0;
    graph_->options().max_dims = {{"height", 48}, {"width", 40}};
    if (!is_bounded) graph_->options().max_dims.clear();
    const SymbolVar x =
        declare(is_bounded ? Dims{1, 4, Dim::symbol("height"), Dim::symbol("width")} : Dims{1, 4, 48, 40});
    SymbolVar y = x;
    for (uint32_t layer = 0; layer <= seed % 3; ++layer) y = random_layer(y, random);
    for (const int axis : {2, 3}) {
      const int start = static_cast<int>(random() % 16) - 5;
      const int end = start + 1 + static_cast<int>(random() % 5);
      y = interval(y, axis, start, start < 0 && end >= 0 ? kOpenEnd : end);
    }
    std::vector<TensorShape> shapes{{1, 4, 48, 40}};
    if (is_bounded) shapes.insert(shapes.end(), {{1, 4, 13, 17}, {1, 4, 5, 30}, {1, 4, 1, 2}});
    compare_at(x, y, shapes);
  }
  EXPECT_GT(narrowings_, kNetworks / 2);
}

}  // namespace
}  // namespace inlay::test

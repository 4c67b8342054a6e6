// Masks, norms, long sums and lookups, none of which may force a whole tensor under a budget.

#include <cmath>

#include "inlay/core/dim_analysis.h"
#include "inlay/inlay.h"
#include "support/graphs.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"
#include "tiling/every_budget.h"

namespace inlay::test {
namespace {

using Mode = opr::Elemwise::Mode;

class Variants : public testing::Test {
 protected:
  SymbolVar constant(const TensorShape& shape, float scale = 1) {
    return opr::ImmutableTensor::make(*graph, *random_tensor(shape, ++seed_)) * scale;
  }
  SymbolVar declare(Dims shape) { return opr::Input::make(*graph, dtype::Float32(), std::move(shape)); }
  SymbolVar integer(const Dim& value) { return opr::integers(*graph, {value}); }
  SymbolVar positions(const Dim& count) { return opr::range(integer(0), integer(count), integer(1)); }
  static SymbolVar floats(SymbolVar x) { return opr::TypeCvt::make(x, dtype::Float32()); }
  static SymbolVar integers(SymbolVar x) { return opr::TypeCvt::make(x, dtype::Int64()); }

  SymbolVar conv(SymbolVar x, size_t channels) {
    const auto depth = static_cast<size_t>(x.type().shape[1].value());
    return opr::conv(x, constant({channels, depth, 3, 3}, 0.2F), {},
                     {.window = {.pads_begin = {1, 1}, .pads_end = {1, 1}}});
  }

  /// The smallest plan that a budget can choose.
  Session smallest(SymbolVar x, SymbolVar y) {
    graph->options().sweep = true;
    const size_t least = graph->compile({}, {.outputs = {y}})->summary().sweep.back().arena_bytes;
    graph->options().sweep = false;
    graph->options().memory_budget = least;
    Session session = graph->compile_session({{"x", x}}, {{"y", y}});
    graph->options().memory_budget.reset();
    return session;
  }

  /// Checks the results under every budget and from a saved plan, and gives the least budget.
  size_t check(SymbolVar x, SymbolVar y, const std::vector<Subject::Size>& sizes = {{}}) {
    EXPECT_GT(check_every_budget(*graph, {{x}, {y}, sizes}).with_loops, 0U);
    Session original = smallest(x, y);
    original.save(folder_.path("plan.inlay"));
    Session loaded = Session::load(folder_.path("plan.inlay"), {.threads = 1});
    for (const Subject::Size& size : sizes) {
      DimValues dims;
      for (const auto& [name, value] : size) dims.set(name, value);
      expect_same_bits(original, loaded, {{"x", *random_tensor(evaluate_shape(x.type().shape, dims))}});
    }
    return original.arena_bytes();
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();

 private:
  ScratchFolder folder_;
  uint32_t seed_ = 0;
};

enum class Mask { kCausal, kTriangle, kBuckets, kSlopes, kSegments };

class Masks : public Variants, public testing::WithParamInterface<Mask> {
 protected:
  static constexpr size_t kHeads = 2;
  static constexpr size_t kWidth = 32;

  SymbolVar make_mask(const Dim& length) {
    const SymbolVar rows = positions(length).reshape({length, 1});
    const SymbolVar columns = positions(length).reshape({1, length});
    const SymbolVar hidden = x_.make_scalar_dt(-1e4F);
    const auto hide_unless = [&](SymbolVar seen) { return opr::where(seen, x_.make_scalar_dt(0), hidden); };
    switch (GetParam()) {
      case Mask::kCausal: return hide_unless(opr::Elemwise::make({columns, rows}, Mode::LEQ));
      case Mask::kTriangle:
        return opr::trilu(opr::constant_of_shape(opr::integers(*graph, {length, length}), hidden), integer(1),
                          true);
      case Mask::kSlopes: return floats(opr::abs(columns - rows)) * constant({kHeads, 1, 1}, 0.01F);
      case Mask::kSegments: {
        const SymbolVar segments =
            opr::Cumsum::make(integers(positions(length) / 7 * 7 - positions(length) + 1), integer(0), {});
        const SymbolVar joint = opr::max(rows, columns);
        return hide_unless(
            opr::Elemwise::make({opr::gather(segments, joint, 0), opr::gather(segments, rows, 0)}, Mode::EQ));
      }
      case Mask::kBuckets: break;
    }
    const SymbolVar distance = opr::abs(columns - rows);
    const SymbolVar buckets = opr::min(integers(opr::log(floats(distance) + 1.F) * 3.F), integer(15)) +
                              integers(opr::Elemwise::make({rows, columns}, Mode::LT)) * integer(16);
    return opr::Dimshuffle::make(opr::gather(constant({32, kHeads}), buckets, 0), {2, 0, 1});
  }

  /// Three layers of attention that share one mask.
  void build(const Dim& length) {
    y_ = x_ = declare({length, kWidth});
    const SymbolVar mask = make_mask(length);
    for (int layer = 0; layer < 3; ++layer) {
      const auto heads = [&](const std::vector<int>& order) {
        const SymbolVar projected = opr::matmul(y_, constant({kWidth, kWidth}, 0.2F));
        return opr::Dimshuffle::make(projected.reshape({length, kHeads, kWidth / kHeads}), order);
      };
      const SymbolVar queries = heads({1, 0, 2});
      const SymbolVar shares = opr::softmax(opr::matmul(queries, heads({1, 2, 0})) + mask, -1);
      const SymbolVar mixed = opr::Dimshuffle::make(opr::matmul(shares, heads({1, 0, 2})), {1, 0, 2});
      y_ = y_ + opr::matmul(mixed.reshape({length, kWidth}), constant({kWidth, kWidth}, 0.2F));
    }
  }

  PlanSummary smallest_at(int64_t length, bool is_bounded) {
    graph = make_graph();
    if (is_bounded) graph->options().max_dims["length"] = length;
    build(is_bounded ? Dim::symbol("length") : Dim(length));
    return smallest(x_, y_).summary();
  }

  SymbolVar x_;
  SymbolVar y_;
};

TEST_P(Masks, LeastBudgetGrowsNoFasterThanTheLength) {
  for (const bool is_bounded : {false, true}) {
    SCOPED_TRACE(is_bounded ? "bounded" : "fixed");
    const PlanSummary shorter = smallest_at(16384, is_bounded);
    const PlanSummary longer = smallest_at(131072, is_bounded);
    EXPECT_LE(longer.trade_off.arena_bytes, 8 * shorter.trade_off.arena_bytes);
    EXPECT_LE(longer.trade_off.arena_bytes, 131072 * kWidth * sizeof(float) * 3);
    EXPECT_EQ(longer.weight_bytes, shorter.weight_bytes);
  }
}

TEST_P(Masks, StayInTilesIfOnlyTheLastTokenIsKept) {
  const size_t all_tokens = smallest_at(2048, false).trade_off.arena_bytes;
  const SymbolVar last =
      opr::gather(y_, opr::ImmutableTensor::make(*graph, tensor_of<int64_t>({}, {2047})), 0);
  EXPECT_LE(smallest(x_, last).arena_bytes(), all_tokens * 3 / 2);
}

TEST_P(Masks, AreTiledWithScoresThatAreNotFused) {
  graph->options().enable_fusion = false;
  build(16384);
  EXPECT_LE(smallest(x_, y_).arena_bytes(), 16384 * kWidth * sizeof(float) * 8);
}

TEST_P(Masks, KeepTheirValues) {
  build(600);
  EXPECT_LT(check(x_, y_), 600U * 600);
}

TEST_P(Masks, KeepTheirValuesWithinABound) {
  graph->options().max_dims["length"] = 600;
  build(Dim::symbol("length"));
  EXPECT_LT(check(x_, y_, {{{"length", 333}}, {{"length", 1}}, {{"length", 0}}, {{"length", 64}}}),
            600U * 600);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Masks,
                         testing::Values(Mask::kCausal, Mask::kTriangle, Mask::kBuckets, Mask::kSlopes,
                                         Mask::kSegments));

TEST_F(Variants, RangesGathersScattersAndRunningSumsAreTiled) {
  constexpr size_t kRows = 500;
  const SymbolVar x = declare({kRows, 4});
  const SymbolVar wide = opr::matmul(x, constant({4, 64}));
  const SymbolVar picks = integers(opr::abs(opr::sigmoid(wide)) * 0.F + constant({64}, 63));
  SymbolVar y = opr::gather_elements(wide, picks, 1);
  y = opr::scatter_elements(y, picks, wide, 1, opr::ScatterMode::kAdd);
  y = opr::Cumsum::make(opr::gather(y, integers(constant({80}, 63)), 1), integer(1), {});
  EXPECT_LT(check(x, opr::matmul(y, constant({80, 4}))), kRows * 64);

  graph->options().max_dims["rows"] = 9000;
  const SymbolVar column = declare({Dim::symbol("rows")});
  const SymbolVar ramp = floats(opr::range(integer(5), integer(3 * Dim::symbol("rows") + 5), integer(3)));
  EXPECT_LT(check(column, opr::Reduce::make(ramp * column, opr::Reduce::Mode::MAX, 0),
                  {{{"rows", 9000}}, {{"rows", 77}}}),
            9000 * sizeof(float) / 2);
}

TEST_F(Variants, LookupInALoopSharesItsTableWithAProduct) {
  constexpr size_t kTokens = 1024;
  const SymbolVar x = declare({kTokens});
  const SymbolVar table = opr::ImmutableTensor::make(*graph, *random_tensor({600, 512}));
  const SymbolVar rows = opr::gather(table, integers(x * 599.F), 0);
  const SymbolVar y = opr::matmul(opr::tanh(rows), opr::Dimshuffle::make(table, {1, 0}));
  const size_t weights = graph->compile({}, {.outputs = {y}})->summary().weight_bytes;
  Session session = smallest(x, y);
  EXPECT_EQ(session.summary().weight_bytes, weights);
  EXPECT_LT(check(x, y), kTokens * 512);
}

enum class Norm { kInstance, kGroup, kExportedGroup, kRms };

class Norms : public Variants, public testing::WithParamInterface<Norm> {
 protected:
  static constexpr size_t kChannels = 16;

  SymbolVar normalise(SymbolVar x) {
    const SymbolVar scale = constant({kChannels});
    const Dims shape = x.type().shape;
    switch (GetParam()) {
      case Norm::kInstance: return opr::instance_norm(x, scale, constant({kChannels}), 1e-5F);
      case Norm::kGroup: return opr::GroupNorm::make(x, scale, constant({kChannels}), {.groups = 4});
      case Norm::kRms: return opr::rms_norm(x, scale.reshape({kChannels, 1, 1}), {.axis = 1});
      case Norm::kExportedGroup: break;
    }
    const SymbolVar flat = x.reshape({shape[0], 4, shape[2] * shape[3] * 4});
    return opr::instance_norm(flat, constant({4}), constant({4}), 1e-5F).reshape(x.symshape());
  }
  SymbolVar network(SymbolVar x) { return conv(opr::relu(normalise(conv(x, kChannels))), 2); }
};

TEST_P(Norms, NeedNoWholeTensor) {
  const SymbolVar x = declare({2, 3, 96, 40});
  EXPECT_LT(check(x, network(x)), 2 * kChannels * 96 * 40 * sizeof(float) / 8);
}

TEST_P(Norms, NeedNoWholeTensorWithinABound) {
  graph->options().max_dims = {{"height", 96}, {"width", 40}};
  const SymbolVar x = declare({1, 3, Dim::symbol("height"), Dim::symbol("width")});
  const std::vector<Subject::Size> sizes{
      {{"height", 96}, {"width", 40}}, {{"height", 7}, {"width", 9}}, {{"height", 0}, {"width", 9}}};
  EXPECT_LT(check(x, network(x), sizes), kChannels * 96 * 40 * sizeof(float) / 8);
}

INSTANTIATE_TEST_SUITE_P(Kinds, Norms,
                         testing::Values(Norm::kInstance, Norm::kGroup, Norm::kExportedGroup, Norm::kRms));

TEST_F(Variants, TwoPassesLoseNothingToALargeMean) {
  for (const size_t length : {size_t{3000}, size_t{300'000}}) {
    const SymbolVar x = declare({1, 1, length});
    const SymbolVar shifted = x + 10'000.F;
    const SymbolVar normal = opr::instance_norm(shifted, constant({1}, 0) + 1.F, constant({1}, 0), 0);
    Session session = smallest(x, opr::Reduce::make(normal, opr::Reduce::Mode::MAX, 2));
    EXPECT_LT(session.arena_bytes(), length * sizeof(float) / 2);
    // A trend makes the tiles' means differ.
    Floats values = values_of(*random_tensor({length}));
    for (size_t i = 0; i < length; ++i) values[i] += static_cast<float>(i) / static_cast<float>(length);
    run_on(session, {{"x", tensor_of({1, 1, length}, values)}});
    double mean = 0;
    double variance = 0;
    for (float& value : values) mean += (value += 10'000.F) / static_cast<double>(length);
    for (const float value : values)
      variance += (value - mean) * (value - mean) / static_cast<double>(length);
    // Like the kernel of one pass, the second subtracts the mean as a float.
    const double expected = (std::ranges::max(values) - static_cast<float>(mean)) / std::sqrt(variance);
    EXPECT_NEAR(values_of(session.output("y"))[0], expected, 2e-5);
  }
}

TEST_F(Variants, WideHiddenLayerIsSummedInTiles) {
  constexpr size_t kHidden = 16'384;
  graph->options().max_dims["rows"] = 4;
  const SymbolVar x = declare({Dim::symbol("rows"), 8});
  const SymbolVar hidden = opr::relu(opr::matmul(x, constant({8, kHidden})) + constant({kHidden}));
  const SymbolVar y = opr::tanh(opr::matmul(hidden, constant({kHidden, 8}, 0.005F)) + x);
  EXPECT_LT(check(x, y, {{{"rows", 4}}, {{"rows", 1}}, {{"rows", 0}}}), kHidden / 4);
}

TEST_F(Variants, SumOfTwoComputedOperandsIsTiled) {
  graph->options().max_dims["rows"] = 4096;
  const SymbolVar x = declare({Dim::symbol("rows"), 4});
  const SymbolVar wide = opr::tanh(opr::matmul(x, constant({4, 16})));
  const SymbolVar gram = opr::matmul(opr::Dimshuffle::make(wide, {1, 0}), wide) * 0.01F;
  EXPECT_LT(check(x, gram, {{{"rows", 4096}}, {{"rows", 5}}, {{"rows", 0}}}), 4096U * 4);
}

TEST_F(Variants, FlattenedImageIsSummedLineByLine) {
  constexpr size_t kElements = 16 * 96 * 20;
  const SymbolVar x = declare({1, 3, 96, 20});
  const SymbolVar image = opr::relu(conv(opr::relu(conv(x, 16)), 16));
  const SymbolVar weights = opr::Dimshuffle::make(constant({10, kElements}, 0.01F), {1, 0});
  const SymbolVar y = opr::matmul(opr::flatten(image, 1), weights) + constant({10});
  EXPECT_LT(check(x, y), kElements * sizeof(float) / 6);
}

}  // namespace
}  // namespace inlay::test

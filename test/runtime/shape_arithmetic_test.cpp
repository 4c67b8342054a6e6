// Integers that follow from shapes are worked out as expressions, and must be what the kernels would give.

#include <array>
#include <random>

#include "runtime/bounded_graph.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

using Mode = opr::Elemwise::Mode;
using Integers = std::vector<int64_t>;

const Dim kN = Dim::symbol("n");
const Dim kM = Dim::symbol("m");

SymbolVar cast(SymbolVar x, DType dtype) { return opr::TypeCvt::make(x, dtype); }

/// The same seed gives the same operators on any `extents`, which are two int64s.
SymbolVar random_arithmetic(uint32_t seed, SymbolVar extents) {
  std::mt19937 random(seed);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  constexpr std::array kModes{Mode::ADD,  Mode::SUB, Mode::MUL, Mode::TRUE_DIV, Mode::FLOOR_DIV, Mode::MOD,
                              Mode::FMOD, Mode::MIN, Mode::MAX, Mode::EQ,       Mode::LT,        Mode::LEQ};
  const std::array<DType, 9> dtypes{dtype::Int64(), dtype::Int64(),  dtype::Int32(),
                                    dtype::Int32(), dtype::Int8(),   dtype::Uint8(),
                                    dtype::Int16(), dtype::Uint32(), dtype::Uint64()};
  const Integers numbers{-7, -2, -1, 0, 1, 2, 3, 50, 1 << 14, 1 << 30, int64_t{1} << 61};
  SymbolVarArray values{interval(extents, 0, 0, 1), interval(extents, 0, 1, 2)};
  for (int step = 0; step < 8; ++step) {
    const DType dtype = pick(dtypes);
    const SymbolVar a = cast(pick(values), dtype);
    const SymbolVar b =
        cast(random() % 3 == 0 ? opr::integers(extents.graph(), {pick(numbers)}) : pick(values), dtype);
    SymbolVar result;
    switch (random() % 10) {
      case 0: result = opr::where(cast(pick(values), dtype::Bool()), a, b); break;
      case 1: result = opr::abs(-a); break;
      case 2: result = opr::Reduce::make(opr::Concat::make({a, b}, 0), opr::Reduce::Mode::PRODUCT, 0); break;
      default: result = opr::Elemwise::make({a, b}, pick(kModes));
    }
    values.push_back(cast(result, dtype::Int64()));
  }
  return opr::Concat::make(values, 0);
}

TEST(ShapeArithmetic, RandomExpressionsMatchTheKernels) {
  constexpr size_t kMost = 4;
  size_t symbolic = 0;
  const uint32_t count = scaled_count(200);
  for (uint32_t seed = 0; seed < count && !HasFailure(); ++seed) {
    const auto graph = make_graph();
    const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {kN, kM});
    const SymbolVar data = opr::Input::make(*graph, dtype::Int64(), {2});
    const SymbolVar from_shape = random_arithmetic(seed, x.symshape());
    symbolic += std::ranges::count_if(from_shape.type().values.value_or(Dims()), [](const Dim& value) {
      return !value.is_constant() && !value.is_unknown();
    });
    graph->options().max_dims = {{"n", kMost}, {"m", kMost}};
    HostTensorND actual, expected;
    const auto func =
        graph->compile({copy_to(from_shape, actual), copy_to(random_arithmetic(seed, data), expected)});
    for (size_t point = 0; point < (kMost + 1) * (kMost + 1); ++point) {
      const TensorShape shape{point % (kMost + 1), point / (kMost + 1)};
      func->bind_input(x, *counting(shape));
      func->bind_input(data, tensor_of<int64_t>({2}, {shape.extent(0), shape.extent(1)}));
      func->run();
      ASSERT_EQ(values_of<int64_t>(actual), values_of<int64_t>(expected)) << "seed " << seed;
    }
  }
  EXPECT_GT(symbolic, 3 * count);
}

TEST(ShapeArithmetic, Int32WrapsWithAndWithoutABound) {
  for (const int64_t factor : {1 << 30, 1 << 20}) {
    for (const bool is_bounded : {true, false}) {
      BoundedGraph subject(is_bounded ? BoundedGraph::Sizes{{"n", 4000}} : BoundedGraph::Sizes());
      subject.compile(cast(subject.input({kN}).symshape() * factor, dtype::Int32()));
      for (const int64_t n : {1, 3, 3000, 0}) {
        EXPECT_EQ(values_of<int32_t>(subject.run({{"n", n}}).value()).at(0),
                  static_cast<int32_t>(n * factor));
      }
    }
  }
}

TEST(ShapeArithmetic, NarrowIntegersThatCannotWrapStayStatic) {
  BoundedGraph subject({{"n", 100}});
  const SymbolVar x = subject.input({kN});
  const SymbolVar length = cast(cast(x.symshape(), dtype::Uint8()) * 2, dtype::Int32()) / 3;
  subject.compile(opr::exp(opr::constant_of_shape(length, x.make_scalar(0.0))));
  EXPECT_EQ(subject.run({{"n", 100}}).value().shape(), TensorShape{66});
  subject.expect_one_static_plan();
}

TEST(SymbolicReshape, ZeroKeepsAConstantExtentInOnePlan) {
  BoundedGraph subject({{"n", 4}});
  const SymbolVar x = subject.input({2, 3});
  subject.compile(-opr::Reshape::make(x, subject.input({kN, 3}).symshape(), {.zero_keeps_extent = true}));
  EXPECT_EQ(subject.run({{"n", 0}}).value().shape(), (TensorShape{2, 3}));
  EXPECT_EQ(subject.run({{"n", 2}}).value().shape(), (TensorShape{2, 3}));
  EXPECT_FALSE(subject.run({{"n", 1}}));
  subject.expect_one_static_plan();
}

TEST(SymbolicReshape, ZeroAndMinusOneGetAPlanOfTheirOwn) {
  BoundedGraph subject({{"n", 8}, {"m", 8}});
  const SymbolVar x = subject.input({kM, 6});
  const SymbolVar shape = opr::Concat::make({subject.input({kN}).symshape() - 1, subject.integers({6})}, 0);
  AsyncExecutable& func = subject.compile(-opr::Reshape::make(x, shape, {.zero_keeps_extent = true}));
  const std::vector<std::pair<int64_t, size_t>> sizes_and_plans{{6, 1}, {1, 2}, {0, 3}, {6, 3}, {1, 3}};
  for (const auto& [n, plans] : sizes_and_plans) {
    EXPECT_EQ(subject.run({{"n", n}, {"m", 5}}).value().shape(), (TensorShape{5, 6}));
    EXPECT_EQ(func.plan_count(), plans);
  }
  EXPECT_FALSE(subject.run({{"n", 3}, {"m", 5}}));
  EXPECT_TRUE(subject.run({{"n", 3}, {"m", 2}}));
}

/// A reshape, broadcast, tile, slice, pad or range whose operands follow from n and m, and have any sign.
SymbolVar random_shaped_result(uint32_t seed, BoundedGraph& subject) {
  std::mt19937 random(seed);
  const auto pick = [&](const Dims& choices) { return choices[random() % choices.size()]; };
  const SymbolVar x = subject.input({pick({kN, kN, 2, 1}), pick({kM, kM, 3, kN + 1})});
  const SymbolVar sizes = subject.input({kN, kM}).symshape();
  const SymbolVar n = interval(sizes, 0, 0, 1);
  const SymbolVar m = interval(sizes, 0, 1, 2);
  const SymbolVarArray numbers{n,
                               m,
                               n - 1,
                               m - 2,
                               n - m,
                               n * m,
                               2 - n,
                               (n - m) / 2,
                               n / n,
                               n * m / m,
                               subject.integers({-1}),
                               subject.integers({1})};
  const auto number = [&] { return numbers[random() % numbers.size()]; };
  const SymbolVar a = number();
  const SymbolVar b = number();
  const SymbolVar c = number();
  const SymbolVar pair = opr::Concat::make({a, b}, 0);
  switch (seed % 7) {
    case 0: return opr::Reshape::make(x, pair, {.zero_keeps_extent = true});
    case 1:
      return opr::Reshape::make(x, opr::Concat::make({a, subject.integers({-1})}, 0),
                                {.zero_keeps_extent = random() % 2 == 0});
    case 2: return opr::Broadcast::make(x, pair);
    case 3: return opr::tile(x, pair);
    case 4: return opr::slice(x, a, b, subject.integers({1}), c);
    case 5: return opr::Padding::make(x, opr::Concat::make({pair, c, a}, 0), opr::Padding::Mode::CONSTANT);
    default: return cast(opr::range(a, b, c), dtype::Float32());
  }
}

TEST(ShapeArithmetic, OperandsOfAnySignMatchFixedSizes) {
  size_t results = 0;
  const uint32_t count = scaled_count(210);
  for (uint32_t seed = 0; seed < count && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    BoundedGraph subject({{"n", 3}, {"m", 3}});
    SymbolVar result;
    try {
      result = random_shaped_result(seed, subject);
    } catch (const InvalidArgument&) {
      continue;  // As for two entries of -1. The count of results shows that most graphs are valid.
    }
    subject.compile(result + 1);
    for (int64_t point = 0; point < 16; ++point)
      results += subject.expect_same_as_fixed({{"n", point % 4}, {"m", point / 4}}) ? 1 : 0;
  }
  EXPECT_GT(results, 6 * count);
}

}  // namespace
}  // namespace inlay::test

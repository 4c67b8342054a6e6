// Kernels that move elements without computing: copies, pads, gathers and scatters.

#include <algorithm>
#include <thread>

#include "any_layout.h"
#include "inlay/core/builtin_operator.h"
#include "inlay/cpu/backend.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/pad.h"
#include "inlay/opr/views.h"
#include "inlay/opr/window_functions.h"

namespace inlay::test {
namespace {

using opr::Padding;
using opr::ScatterMode;
using Moving = KernelTest;

const DType kOneOfEachWidth[] = {dtype::Uint8(), dtype::Float16(), dtype::Float32(), dtype::Int64()};

TEST_F(Moving, CopiesBetweenAllLayouts) {
  for (const DType dtype : kOneOfEachWidth) {
    for (const TensorShape& shape : {TensorShape{},
                                     {7},
                                     {2, 37, 5, 7},
                                     {3, 2, 1, 67},
                                     {1, 2, 3},
                                     {1, 2, 9, 5},
                                     {1, 3, 9, 5},
                                     {1, 21, 5, 55},
                                     {45, 3},
                                     {45, 2}}) {
      const HostTensorND x = numbered(shape, dtype);
      EXPECT_TRUE(agrees(in_any_layout(opr::Copy::make(constant(x))), x));
    }
  }
}

TEST_F(Moving, CastsBytesWhoseChannelsLieApart) {
  const HostTensorND x = numbered({1, 37, 3, 41}, dtype::Uint8());
  EXPECT_TRUE(agrees(in_any_layout(opr::TypeCvt::make(constant(x), dtype::Float32())),
                     tabulate(x.shape(), {}, [&](const Index& i) { return element(x, i); })));
}

TEST_F(Moving, SharesALargeCopyAmongThreads) {
  for (const TensorShape& shape : {TensorShape{1, 35, 2003}, {2, 70001}}) {
    const HostTensorND x = numbered(shape);
    EXPECT_TRUE(agrees(in_any_layout(opr::Copy::make(constant(x))), x));
  }
}

TEST_F(Moving, CopiesInRowMajorOrderBetweenShapes) {
  const DType type = dtype::Float32();
  const std::vector<TensorLayout> targets = {
      {{24}, {1}, type}, {{4, 6}, {1, 4}, type}, {{6, 4}, {1, 6}, type}, {{2, 2, 3, 2}, {1, 12, 2, 6}, type}};
  std::vector<TensorLayout> sources = targets;
  sources.push_back({{3, 8}, {0, 1}, type});
  sources.push_back({{2, 12}, {0, 0}, type});
  const auto kernel = cpu::backend().make_kernel({std::make_shared<CopyOp>(CopyOp::Param())});
  for (const TensorLayout& from : sources) {
    for (const TensorLayout& to : targets) {
      const DeviceTensorND source = DeviceTensorND::make_proxy(numbered({24})).sub(from);
      DeviceTensorND target = DeviceTensorND::make_proxy(*random_tensor({24})).sub(to);
      const DeviceTensorND* inputs[] = {&source};
      DeviceTensorND* outputs[] = {&target};
      const DimValues dims;
      KernelContext context{inputs, outputs, {}, dims, CompNode::default_cpu()};
      kernel->run(context);
      EXPECT_EQ(values_of(target), values_of(source)) << from.to_string() << " to " << to.to_string();
    }
  }
}

TEST_F(Moving, ConcatenatesAroundAnEmptyPart) {
  const HostTensorND a = numbered({2, 3, 5});
  const HostTensorND b = *random_tensor({2, 6, 5});
  const auto expected = tabulate({2, 9, 5}, {}, [&](const Index& i) {
    return i[1] < 3 ? element(a, i) : element(b, {i[0], i[1] - 3, i[2]});
  });
  const SymbolVar joined = opr::Concat::make({constant(a), constant(numbered({2, 0, 5})), constant(b)}, 1);
  EXPECT_TRUE(agrees(in_any_layout(joined), expected));
}

TEST_F(Moving, SetsAReversedRegionFromABroadcastValue) {
  const auto indexer = opr::AxisIndexer::make_interval(1, {}, {}, integers({-2}));
  const SymbolVar set =
      opr::SetSubtensor::make(constant(numbered({2, 4})), constant({2}, {-1, -2}), {indexer});
  EXPECT_EQ(values_of(in_any_layout(set)), (std::vector<float>{0, -2, 2, -1, 4, -2, 6, -1}));
}

// The position in [0, count) whose value a padded position takes, or -1.
int64_t padded_source(Padding::Mode mode, int64_t position, int64_t count) {
  while (position < 0 || position >= count) {
    if (mode == Padding::Mode::CONSTANT) return -1;
    if (mode == Padding::Mode::EDGE || count == 1) return position < 0 ? 0 : count - 1;
    if (mode == Padding::Mode::WRAP) {
      position += position < 0 ? count : -count;
    } else {
      position = position < 0 ? -position : 2 * (count - 1) - position;
    }
  }
  return position;
}

TEST_F(Moving, PadsAndCutsInEveryMode) {
  using enum Padding::Mode;
  const HostTensorND x = numbered({1, 3, 4, 5}, dtype::Int16());
  const std::vector<int64_t> front = {1, 7, -1, 2};
  const std::vector<int64_t> back = {0, 8, 4, -2};
  for (const Padding::Mode mode : {CONSTANT, REFLECT, EDGE, WRAP}) {
    const auto expected = tabulate({2, 18, 7, 5}, x.dtype(), [&](Index i) {
      for (size_t axis = 0; axis < 4; ++axis) {
        const int64_t cut = std::max<int64_t>(-front[axis], 0);
        const int64_t kept = x.shape().extent(axis) - cut + std::min<int64_t>(back[axis], 0);
        i[axis] = padded_source(mode, i[axis] - front[axis] - cut, kept);
        if (i[axis] < 0) return -9.0;
        i[axis] += cut;
      }
      return element(x, i);
    });
    EXPECT_TRUE(agrees(in_any_layout(Padding::make(constant(x), {front, back, mode, -9})), expected));
  }
}

TEST_F(Moving, PadsWhatIsEmptyOrCutAway) {
  const std::vector<float> sevens(2, 7);
  EXPECT_EQ(values_of(in_any_layout(Padding::make(constant(numbered({0})), {.back = {2}, .value = 7}))),
            sevens);
  const Padding::Param beyond{.front = {-5}, .back = {4}, .value = 7};
  EXPECT_EQ(values_of(in_any_layout(Padding::make(constant(numbered({3})), beyond))), sevens);
}

TEST_F(Moving, GathersSlicesOnEachAxis) {
  const HostTensorND x = numbered({4, 4, 4});
  const HostTensorND indices = tensor_of<int32_t>({2, 3}, {3, -1, 0, 1, -4, 2});
  for (const int axis : {0, 1, 2}) {
    const SymbolVar gathered = opr::gather(constant(x), constant(indices), axis);
    const auto expected = tabulate(gathered.shape(), {}, [&](Index i) {
      i[axis] = (static_cast<int64_t>(element(indices, {i[axis], i[axis + 1]})) + 4) % 4;
      i.erase(i.begin() + axis + 1);
      return element(x, i);
    });
    EXPECT_TRUE(agrees(in_any_layout(gathered), expected));
  }
}

TEST_F(Moving, GathersElementsAndTuples) {
  const SymbolVar x = constant(numbered({3, 3}));
  const SymbolVar indices = constant<int64_t>({2, 2}, {2, 0, -2, 2});
  EXPECT_EQ(values_of(in_any_layout(opr::gather_elements(x, indices, 0))), (std::vector<float>{6, 1, 3, 7}));
  EXPECT_EQ(values_of(in_any_layout(opr::gather_elements(x, indices, 1))), (std::vector<float>{2, 0, 4, 5}));
  EXPECT_EQ(values_of(in_any_layout(opr::gather_nd(x, indices))), (std::vector<float>{6, 5}));
  const SymbolVar batched =
      opr::gather_nd(constant(numbered({2, 3, 2})), constant<int64_t>({2, 1}, {2, 0}), 1);
  EXPECT_EQ(values_of(in_any_layout(batched)), (std::vector<float>{4, 5, 6, 7}));
}

TEST_F(Moving, ScattersRepeatedIndicesInOrder) {
  const std::pair<ScatterMode, std::vector<int32_t>> cases[] = {{ScatterMode::kReplace, {0, 1, -2, 4}},
                                                                {ScatterMode::kAdd, {0, 1, 5, 16}},
                                                                {ScatterMode::kMultiply, {0, 1, -20, 108}},
                                                                {ScatterMode::kMax, {0, 1, 5, 9}},
                                                                {ScatterMode::kMin, {0, 1, -2, 3}}};
  const SymbolVar x = constant(numbered({2, 2}, dtype::Int32()));
  const SymbolVar updates = constant<int32_t>({2, 2}, {5, 9, -2, 4});
  for (const auto& [mode, expected] : cases) {
    const SymbolVar by_rows = opr::scatter_nd(x, constant<int64_t>({2, 1}, {1, -1}), updates, mode);
    const SymbolVar by_elements =
        opr::scatter_elements(x, constant<int64_t>({2, 2}, {1, 1, -1, 1}), updates, 0, mode);
    EXPECT_EQ(values_of<int32_t>(in_any_layout(by_rows)), expected);
    EXPECT_EQ(values_of<int32_t>(in_any_layout(by_elements)), expected);
  }
}

TEST_F(Moving, GathersAndScattersLongRunsOfElements) {
  constexpr int64_t kLength = 601;
  // A permutation, half of it counted from the end.
  const auto place = [](int64_t i) { return i * 7 % kLength; };
  const SymbolVar indices = constant(tabulate({2, kLength}, dtype::Int32(), [&](const Index& i) {
    return static_cast<double>(place(i[1]) - i[1] % 2 * kLength);
  }));
  for (const DType dtype : {DTypeEnum::Uint8, DTypeEnum::Float32, DTypeEnum::Int64}) {
    const HostTensorND x = numbered({2, kLength}, dtype);
    const auto picked =
        tabulate(x.shape(), dtype, [&](const Index& i) { return element(x, {i[0], place(i[1])}); });
    EXPECT_TRUE(agrees(in_any_layout(opr::gather_elements(constant(x), indices, 1)), picked));
    const auto scattered = [&](opr::ScatterMode mode) {
      return in_any_layout(opr::scatter_elements(constant(x), indices, constant(picked), 1, mode));
    };
    EXPECT_TRUE(agrees(scattered(opr::ScatterMode::kAdd),
                       tabulate(x.shape(), dtype, [&](const Index& i) { return 2 * element(x, i); })));
    EXPECT_TRUE(agrees(scattered(opr::ScatterMode::kReplace), x));
  }
}

TEST_F(Moving, AddsColumnsIntoTheirWindows) {
  const opr::Window window{.strides = {2, 1}, .dilations = {1, 3}, .pads_begin = {1, 4}, .pads_end = {0, 2}};
  // 3 by 21 windows of 3 by 2 taps.
  for (const DType dtype : {DType(dtype::Float32()), DType(dtype::Int32())}) {
    const HostTensorND columns = numbered({2, 12, 63}, dtype);
    const auto expected = tabulate({2, 2, 6, 18}, dtype, [&](const Index& pixel) {
      double sum = 0;
      for_each_index({3, 2, 3, 21}, [&](const Index& i) {
        if (i[2] * 2 + i[0] - 1 == pixel[2] && i[3] + i[1] * 3 - 4 == pixel[3])
          sum += element(columns, {pixel[0], pixel[1] * 6 + i[0] * 2 + i[1], i[2] * 21 + i[3]});
      });
      return sum;
    });
    const SymbolVar image = opr::col2im(constant(columns), integers({6, 18}), integers({3, 2}), window);
    EXPECT_TRUE(agrees(in_any_layout(image), expected));
  }
}

TEST_F(Moving, ScattersNothing) {
  const HostTensorND x = numbered({5});
  const SymbolVar updates = constant(numbered({0}));
  const auto indices = [&](const TensorShape& shape) { return constant(numbered(shape, dtype::Int64())); };
  EXPECT_TRUE(agrees(
      in_any_layout(opr::scatter_elements(constant(x), indices({0}), updates, 0, opr::ScatterMode::kAdd)),
      x));
  EXPECT_TRUE(agrees(
      in_any_layout(opr::scatter_nd(constant(x), indices({0, 1}), updates, opr::ScatterMode::kReplace)), x));
}

TEST_F(Moving, NamesAnIndexOutsideItsAxis) {
  const SymbolVar x = constant(numbered({2, 3}));
  expect_error([&] { in_any_layout(opr::gather(x, integers({0, 3}), 1)); },
               {"gather", "index 3", "extent 3"});
  expect_error([&] { in_any_layout(opr::gather(constant(numbered({0})), integers({0}), 0)); }, {"extent 0"});
  expect_error([&] { in_any_layout(opr::scatter_nd(x, integers({-3}), constant(numbered({3})))); },
               {"scatter_nd", "index -3", "axis 0"});
}

TEST_F(Moving, CallersThatShareThreadsEachGetTheirOwnResultOrFirstError) {
  constexpr size_t kCount = 50'000;
  const HostTensorND data = numbered({kCount});
  const VarTypes types{{dtype::Float32(), {int64_t{kCount}}}, {dtype::Int64(), {int64_t{kCount}}}};
  const HostTensorND in_order = numbered({kCount}, dtype::Int64());
  const OperatorPtr op = opr::gather(constant(data), constant(in_order), 0).node()->owner_opr()->op();
  const std::unique_ptr<Kernel> kernel = cpu::backend().make_kernel({op, types, {types.data(), 1}, 2});
  const auto gather = [&](const HostTensorND& indices) {
    const HostTensorND result = tabulate({kCount}, {}, [](const Index&) { return -1; });
    const auto view = [](const HostTensorND& tensor) {
      return DeviceTensorND::borrow(tensor.raw_ptr(), tensor.layout());
    };
    std::array tensors{view(data), view(indices), view(result)};
    const std::array arguments{tensors.data(), &tensors[1], &tensors[2]};
    const DimValues no_symbols;
    KernelContext context{
        std::span(arguments).first(2), std::span(arguments).last(1), {}, no_symbols, CompNode::default_cpu()};
    kernel->run(context);
    return values_of(result);
  };
  const HostTensorND too_high =
      tabulate({kCount}, dtype::Int64(), [](const Index& at) { return at[0] + 40'000; });
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      for (int run = 0; run < 10; ++run) {
        EXPECT_EQ(gather(in_order), values_of(data));
        expect_error([&] { gather(too_high); }, {"index 50000 "});
      }
    });
  }
}

TEST_F(Moving, CountsThroughRanges) {
  EXPECT_EQ(values_of<int64_t>(in_any_layout(opr::range(integers({7}), integers({-2}), integers({-3})))),
            (std::vector<int64_t>{7, 4, 1}));
  EXPECT_EQ(
      values_of(in_any_layout(opr::range(constant({}, {1}), constant({}, {2.25}), constant({}, {0.5})))),
      (std::vector<float>{1, 1.5, 2}));
}

}  // namespace
}  // namespace inlay::test

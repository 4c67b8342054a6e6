// Kernels that look at whole axes: reductions, running sums, rankings and normalisations.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "any_layout.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/ranking.h"
#include "inlay/opr/reduce.h"

namespace inlay::test {
namespace {

using opr::Reduce;
using Mode = Reduce::Mode;
using Statistics = KernelTest;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

HostTensorND scattered(const TensorShape& shape, DType dtype, double center = 0, double spread = 1) {
  const auto source = random_tensor(shape, static_cast<uint32_t>(shape.ndim));
  // Thirds fill all the bits, so that a sum in another order has another result.
  return tabulate(shape, dtype, [&](const Index& i) { return center + spread * element(*source, i) / 3; });
}

// Joins the elements of `x` over `axes`, which stay with extent 1.
class Totals {
 public:
  Totals(const TensorShape& shape, std::vector<size_t> axes, double start,
         const std::function<double(double, const Index&)>& join)
      : axes_(std::move(axes)) {
    TensorShape kept = shape;
    for (const size_t axis : axes_) kept[axis] = 1;
    totals_ = tabulate(kept, dtype::Float64(), [&](const Index&) { return start; });
    for_each_index(Index(shape.shape, shape.shape + shape.ndim),
                   [&](const Index& i) { (*this)[i] = join((*this)[i], i); });
  }

  double& operator[](Index index) const {
    for (const size_t axis : axes_) index[axis] = 0;
    return totals_
        .ptr<double>()[std::inner_product(index.begin(), index.end(), totals_.layout().stride, int64_t{0})];
  }

 private:
  std::vector<size_t> axes_;
  HostTensorND totals_;
};

HostTensorND plain_reduce(const HostTensorND& x, const std::vector<size_t>& axes, Mode mode,
                          const TensorShape& shape) {
  const double start = mode == Mode::MAX       ? -kInfinity
                       : mode == Mode::MIN     ? kInfinity
                       : mode == Mode::PRODUCT ? 1.0F
                                               : 0;
  const Totals totals(x.shape(), axes, start, [&](double total, const Index& i) {
    const double value = element(x, i);
    if (mode == Mode::MAX || mode == Mode::MIN) return (value > total) == (mode == Mode::MAX) ? value : total;
    return mode == Mode::PRODUCT ? total * value : total + value;
  });
  const size_t count = mode == Mode::MEAN ? x.shape().total_nr_elems() / shape.total_nr_elems() : 1;
  return tabulate(shape, x.dtype(), [&](const Index& i) { return totals[i] / static_cast<double>(count); });
}

TEST_F(Statistics, ReducesAnyAxes) {
  for (const DType dtype : {DType(dtype::Float32()), DType(dtype::Float64())}) {
    const HostTensorND x = scattered({2, 19, 3, 21}, dtype, 1, 0.1);
    for (const std::vector<size_t>& axes : {std::vector<size_t>{}, {3}, {1}, {2, 3}, {0, 2}, {0, 1, 2, 3}}) {
      for (const Mode mode : {Mode::SUM, Mode::MAX, Mode::PRODUCT}) {
        const SymbolVar y = Reduce::make(constant(x), integers(Dims(axes.begin(), axes.end())), {mode});
        EXPECT_TRUE(agrees(in_any_layout(y), plain_reduce(x, axes, mode, y.shape()), tolerance_of(dtype)));
      }
    }
  }
}

TEST_F(Statistics, ReducesManyChannelsOfALargeImage) {
  const HostTensorND x = scattered({1, 150, 13, 35}, {});
  for (const Mode mode : {Mode::MEAN, Mode::MIN}) {
    const SymbolVar y = Reduce::make(constant(x), integers({2, 3}), {mode});
    EXPECT_TRUE(agrees(in_any_layout(y), plain_reduce(x, {2, 3}, mode, y.shape()), 1e-7));
  }
}

TEST_F(Statistics, ReducesManyShortRows) {
  for (const size_t length : {2, 4, 15, 16, 40}) {
    const HostTensorND x = scattered({300, length}, {});
    for (const Mode mode : {Mode::SUM, Mode::MAX}) {
      const SymbolVar y = Reduce::make(constant(x), integers({1}), {mode});
      EXPECT_TRUE(agrees(in_any_layout(y), plain_reduce(x, {1}, mode, y.shape()), 1e-7));
    }
  }
}

TEST_F(Statistics, FindsANanAnywhereInALongRowAndMakesNoneOfInfinities) {
  HostTensorND x = numbered({4, 200});
  for (const size_t place : {17, 200 + 70, 400 + 199}) x.ptr<float>()[place] = kNan;
  x.ptr<float>()[600 + 16] = -kInfinity;
  x.ptr<float>()[600 + 32] = kInfinity;
  EXPECT_TRUE(agrees(in_any_layout(Reduce::make(constant(x), Mode::MAX, 1)),
                     tensor_of<float>({4, 1}, {kNan, kNan, kNan, kInfinity})));
}

TEST_F(Statistics, ReducesNothingToTheNeutralValue) {
  const auto reduced = [&](DType dtype, Mode mode) {
    return element(
        in_any_layout(Reduce::make(constant(numbered({2, 0}, dtype)), integers({1}), {mode, false})), {1});
  };
  EXPECT_EQ(reduced({}, Mode::SUM), 0);
  EXPECT_EQ(reduced({}, Mode::PRODUCT), 1);
  EXPECT_EQ(reduced({}, Mode::MAX), -kInfinity);
  EXPECT_TRUE(std::isnan(reduced({}, Mode::MEAN)));
  EXPECT_EQ(reduced(dtype::Int32(), Mode::MEAN), 0);
  EXPECT_EQ(reduced(dtype::Int8(), Mode::MAX), -128);
  EXPECT_EQ(reduced(dtype::Uint16(), Mode::MIN), 65535);
  EXPECT_EQ(reduced(dtype::Bool(), Mode::MAX), 0);
  EXPECT_EQ(reduced(dtype::Bool(), Mode::MIN), 1);
}

TEST_F(Statistics, KeepsWideIntegersExactAndNanVisible) {
  constexpr uint64_t kHuge = (uint64_t{1} << 63) + 1;
  EXPECT_EQ(*in_any_layout(Reduce::make(constant<uint64_t>({2}, {kHuge, 2}), Mode::MAX, 0)).ptr<uint64_t>(),
            kHuge);
  EXPECT_EQ(*in_any_layout(Reduce::make(constant<int8_t>({2}, {127, 2}), Mode::SUM, 0)).ptr<int8_t>(), -127);
  HostTensorND x = numbered({40});
  x.ptr<float>()[3] = kNan;
  for (const Mode mode : {Mode::MAX, Mode::MIN}) {
    EXPECT_TRUE(std::isnan(*in_any_layout(Reduce::make(constant(x), mode, 0)).ptr<float>()));
  }
}

TEST_F(Statistics, SumsRunningInBothDirections) {
  const HostTensorND x = numbered({2, 150, 5}, dtype::Int32());
  for (const bool exclusive : {false, true}) {
    for (const bool reverse : {false, true}) {
      const auto expected = tabulate(x.shape(), x.dtype(), [&](const Index& at) {
        double total = exclusive ? -element(x, at) : 0;
        for (Index i = at; i[1] >= 0 && i[1] < 150; i[1] += reverse ? 1 : -1) total += element(x, i);
        return total;
      });
      EXPECT_TRUE(agrees(in_any_layout(opr::Cumsum::make(constant(x), integers({-2}), {exclusive, reverse})),
                         expected));
    }
  }
}

TEST_F(Statistics, FindsTheFirstOrLastBest) {
  const SymbolVar x = constant({2, 4}, {1, 3, 3, 1, 0, kNan, 5, kNan});
  using Positions = std::vector<int64_t>;
  EXPECT_EQ(values_of<int64_t>(in_any_layout(opr::argmax(x, {.axis = 1}))), (Positions{1, 1}));
  EXPECT_EQ(values_of<int64_t>(in_any_layout(opr::argmin(x, {.axis = 1}))), (Positions{0, 1}));
  EXPECT_EQ(values_of<int64_t>(in_any_layout(opr::argmax(x, {.axis = 1, .last_of_equals = true}))),
            (Positions{2, 3}));
  EXPECT_EQ(values_of<int64_t>(in_any_layout(opr::argmin(x, {.axis = 0}))), (Positions{1, 1, 0, 1}));
}

TEST_F(Statistics, FindsTheBestOfManyLinesAndOfLongOnes) {
  for (const DType dtype : {DTypeEnum::Float32, DTypeEnum::Int64}) {
    const HostTensorND ties = scattered({1, 70, 270}, dtype::Int32(), 0, 40);
    const HostTensorND x = tabulate(ties.shape(), dtype, [&](const Index& i) {
      return dtype.is_float() && (i[1] + i[2]) % 131 == 130 ? kNan : element(ties, i);
    });
    for (const int axis : {1, 2}) {
      for (const bool last : {false, true}) {
        const double sign = (axis == 1) == last ? 1 : -1;
        const SymbolVar y =
            (sign > 0 ? opr::argmax : opr::argmin)(constant(x), {.axis = axis, .last_of_equals = last}, {});
        const auto expected = tabulate(y.shape(), dtype::Int64(), [&](Index i) {
          std::vector<double> line;
          for (; i[axis] < x.shape().extent(axis); ++i[axis])
            line.push_back(std::isnan(element(x, i)) ? kInfinity : sign * element(x, i));
          return static_cast<double>(last ? line.rend() - 1 - std::max_element(line.rbegin(), line.rend())
                                          : std::ranges::max_element(line) - line.begin());
        });
        EXPECT_TRUE(agrees(in_any_layout(y), expected));
      }
    }
  }
}

TEST_F(Statistics, RanksLikeAStableSort) {
  const HostTensorND x = scattered({300, 2}, dtype::Int16(), 0, 60);
  for (const bool largest : {false, true}) {
    std::vector<int64_t> orders[2];
    for (const int64_t column : {0, 1}) {
      orders[column].resize(300);
      std::iota(orders[column].begin(), orders[column].end(), 0);
      std::ranges::stable_sort(orders[column], {},
                               [&](int64_t row) { return element(x, {row, column}) * (largest ? -1 : 1); });
    }
    for (const size_t k : {1, 14, 300}) {
      const auto top =
          outputs_in_any_layout(opr::TopK::make(constant(x), integers({k}), {0, largest}).values);
      const auto row = [&](const Index& i) { return orders[i[1]][static_cast<size_t>(i[0])]; };
      EXPECT_TRUE(agrees(top[1], tabulate({k, 2}, dtype::Int64(), row)));
      EXPECT_TRUE(agrees(
          top[0], tabulate({k, 2}, x.dtype(), [&](const Index& i) { return element(x, {row(i), i[1]}); })));
    }
  }
}

TEST_F(Statistics, RanksNanAsTheGreatest) {
  const SymbolVar x = constant({5}, {kNan, 3, kNan, 1, 2});
  const auto order = [&](size_t k, bool largest) {
    return values_of<int64_t>(
        outputs_in_any_layout(opr::TopK::make(x, integers({k}), {0, largest}).values)[1]);
  };
  using Positions = std::vector<int64_t>;
  EXPECT_EQ(order(1, false), (Positions{3}));
  EXPECT_EQ(order(4, false), (Positions{3, 4, 1, 0}));
  EXPECT_EQ(order(3, true), (Positions{0, 2, 1}));
}

const DType kFloats[] = {dtype::Float16(), dtype::Float32(), dtype::Float64()};

TEST_F(Statistics, TakesSoftmaxOfShortAndLongRows) {
  for (const DType dtype : kFloats) {
    for (const TensorShape& shape : {TensorShape{3, 1, 2}, {2, 37, 3}, {2, 21, 203}, {1, 4133, 1}}) {
      const HostTensorND x = scattered(shape, dtype, 200, 20);
      const Totals sums(shape, {1}, 0,
                        [&](double total, const Index& i) { return total + std::exp(element(x, i)); });
      const auto share = [&](const Index& i) { return std::exp(element(x, i)) / sums[i]; };
      EXPECT_TRUE(agrees(in_any_layout(opr::softmax(constant(x), 1)), tabulate(shape, dtype, share),
                         tolerance_of(dtype)));
      EXPECT_TRUE(agrees(in_any_layout(opr::log_softmax(constant(x), 1)),
                         tabulate(shape, dtype, [&](const Index& i) { return std::log(share(i)); }),
                         tolerance_of(dtype)));
    }
  }
}

TEST_F(Statistics, GivesHiddenScoresNoShareAndSpreadsNan) {
  const SymbolVar x = constant({2, 3}, {-kInfinity, 4, 4, 1, kNan, 2});
  EXPECT_TRUE(agrees(in_any_layout(opr::softmax(x, 1)), tensor_of({2, 3}, {0, 0.5, 0.5, kNan, kNan, kNan})));
}

TEST_F(Statistics, NormalisesOverTrailingAxes) {
  for (const DType dtype : kFloats) {
    for (const TensorShape& shape : {TensorShape{3, 2, 19}, {2, 61, 71}}) {
      const HostTensorND x = scattered(shape, dtype, 2, 3);
      const HostTensorND scale = scattered({shape[2]}, dtype);
      const HostTensorND bias = scattered({shape[0], shape[1], 1}, dtype);
      const auto count = static_cast<double>(shape[1] * shape[2]);
      const Totals mean(shape, {1, 2}, 0,
                        [&](double total, const Index& i) { return total + element(x, i) / count; });
      const Totals square(shape, {1, 2}, 0, [&](double total, const Index& i) {
        return total + std::pow(element(x, i), 2) / count;
      });
      const auto layer = tabulate(shape, dtype, [&](const Index& i) {
        const double deviation = std::sqrt(square[i] - mean[i] * mean[i] + 0.25);
        return (element(x, i) - mean[i]) / deviation * element(scale, {i[2]}) + element(bias, {i[0], i[1]});
      });
      const auto rms =
          tabulate(shape, dtype, [&](const Index& i) { return element(x, i) / std::sqrt(square[i] + 0.25); });
      const opr::NormParam param{.axis = 1, .epsilon = 0.25};
      EXPECT_TRUE(agrees(in_any_layout(opr::layer_norm(constant(x), constant(scale), constant(bias), param)),
                         layer, tolerance_of(dtype)));
      EXPECT_TRUE(agrees(in_any_layout(opr::rms_norm(constant(x), {}, param)), rms, tolerance_of(dtype)));
    }
  }
}

TEST_F(Statistics, NormalisesChannelsThatLieSideBySide) {
  for (const TensorShape& shape : {TensorShape{2, 75, 7, 9}, {1, 9, 3, 1411}}) {
    const HostTensorND x = scattered(shape, {}, 2, 3);
    const HostTensorND scale = noise({shape.extent(1), 1, 1}, 1);
    const HostTensorND bias = noise({shape.extent(1), 1, 1}, 2);
    const auto count = static_cast<double>(shape[2] * shape[3]);
    const Totals mean(shape, {2, 3}, 0,
                      [&](double total, const Index& i) { return total + element(x, i) / count; });
    const Totals variance(shape, {2, 3}, 0, [&](double total, const Index& i) {
      return total + std::pow(element(x, i) - mean[i], 2) / count;
    });
    const auto expected = tabulate(shape, {}, [&](const Index& i) {
      return (element(x, i) - mean[i]) / std::sqrt(variance[i] + 0.25) * element(scale, {i[1], 0, 0}) +
             element(bias, {i[1], 0, 0});
    });
    EXPECT_TRUE(agrees(in_any_layout(opr::layer_norm(constant(x), constant(scale), constant(bias),
                                                     {.axis = 2, .epsilon = 0.25})),
                       expected, tolerance_of({})));
  }
}

TEST_F(Statistics, NormalisesByNeighbouringChannels) {
  const HostTensorND x = scattered({1, 260, 2}, {}, 0, 9);
  for (const opr::LRN::Param& param : {opr::LRN::Param{5, 0.5, 0.75, 2}, {4, 0.25, 0.5, 1}}) {
    const auto expected = tabulate(x.shape(), {}, [&](const Index& i) {
      double squares = 0;
      for (int64_t c = i[1] - (param.size - 1) / 2; c <= i[1] + param.size / 2; ++c) {
        if (c >= 0 && c < 260) squares += std::pow(element(x, {0, c, i[2]}), 2);
      }
      return element(x, i) /
             std::pow(param.bias + param.alpha * squares / static_cast<double>(param.size), param.beta);
    });
    EXPECT_TRUE(agrees(in_any_layout(opr::LRN::make(constant(x), param)), expected, 1e-6));
  }
}

}  // namespace
}  // namespace inlay::test

// Budgets on random graphs that look like no network: any rank and dtype, views of every kind, odd windows,
// and any options. All values are small whole numbers, so no result may differ at all.

#include <algorithm>
#include <array>
#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/inlay.h"
#include "support/graphs.h"
#include "support/test_scale.h"
#include "tiling/every_budget.h"
#include "tiling/window_operators.h"

namespace inlay::test {
namespace {

constexpr int64_t kMostElements = 40'000;

class OddGraph {
 public:
  explicit OddGraph(uint32_t seed) : random_(seed) {
    SymbolVar x = add_input();
    for (int64_t steps = between(4, 14); steps > 0; --steps) {
      earlier_.push_back(x);
      const SymbolVar next = add_step(x);
      if (elements(next) > 0 && elements(next) <= kMostElements) x = next;
      if (one_in(12)) add_output(x);
    }
    add_output(one_in(3) ? x : reduce(x, one_in(2)));
    choose_options();
  }

  Coverage check() { return check_every_budget(*graph_, subject_); }

 private:
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % static_cast<uint32_t>(most - least + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  size_t index_below(size_t count) { return random_() % count; }
  int any_axis(SymbolVar x) { return static_cast<int>(index_below(x.rank())); }

  static const Dim& dim(SymbolVar x, int axis) { return x.type().shape[static_cast<size_t>(axis)]; }
  int64_t extent(SymbolVar x, int axis) const { return dim(x, axis).evaluate(dims_); }
  int64_t elements(SymbolVar x) const { return product(x.type().shape).evaluate(dims_); }

  static SymbolVar cast(SymbolVar x, DType dtype) { return opr::TypeCvt::make(x, dtype); }
  static SymbolVar small(SymbolVar x) {
    return opr::Elemwise::make({x, x.make_scalar_dt(5)}, opr::Elemwise::Mode::FMOD);
  }
  static SymbolVar whole_numbers(SymbolVar x) {
    return opr::Elemwise::make({x * 3}, opr::Elemwise::Mode::ROUND);
  }

  SymbolVar weights(const TensorShape& shape, DType dtype) {
    const std::shared_ptr<HostTensorND> values = random_tensor(shape, static_cast<uint32_t>(between(1, 99)));
    return cast(whole_numbers(one_in(5) ? opr::SharedDeviceTensor::make(*graph_, *values)
                                        : opr::ImmutableTensor::make(*graph_, *values)),
                dtype);
  }

  SymbolVar add_input() {
    const auto rank = static_cast<size_t>(between(2, 5));
    const std::array<int64_t, 6> longest{0, 0, 120, 36, 15, 9};
    subject_.sizes.resize(4);
    Dims shape;
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t most = between(longest[rank] / 3, longest[rank]);
      const std::string name(1, static_cast<char>('a' + axis));
      shape.push_back(one_in(2) ? Dim(most) : Dim::symbol(name));
      if (shape.back().is_constant()) continue;
      dims_.set(name, most);
      subject_.sizes[0][name] = most;
      subject_.sizes[1][name] = between(most / 2, most);
      subject_.sizes[2][name] = one_in(2) ? between(1, 2) : most;
      subject_.sizes[3][name] = one_in(2) ? 0 : most;
    }
    subject_.inputs = {opr::Input::make(*graph_, dtype::Float32(), shape, "x")};
    return whole_numbers(subject_.inputs[0]);
  }

  void add_output(SymbolVar x) { subject_.outputs.push_back(cast(x, dtype::Float32())); }

  void choose_options() {
    GraphOptions& options = graph_->options();
    options.max_dims = subject_.sizes[0];
    options.enable_fusion = !one_in(3);
    options.seq_opt = {!one_in(10), !one_in(10), !one_in(10), !one_in(6), !one_in(10), 100'000};
    options.insert_copies = true;
    options.static_across_comp_nodes = one_in(2);
    options.force_output_dynamic_alloc = one_in(8);
    if (one_in(8)) options.allocator = Allocator::kIntervalColouring;
    if (one_in(4)) options.alignment = one_in(2) ? 1 : 1024;
    if (one_in(4)) options.bound_method = BoundMethod::kInterval;
    subject_.tolerance = 0;
    subject_.uses_callbacks = one_in(3);
    subject_.gives_up_inputs = one_in(2);
  }

  SymbolVar add_step(SymbolVar x) {
    switch (between(0, 13)) {
      case 0:
      case 1: return view(x);
      case 2: return reshape(x);
      case 3:
      case 4: return small(x * partner(x) + 1);
      case 5: return opr::Concat::make({x, partner(x)}, any_axis(x));
      case 6: return small(x + reduce(x));
      case 7: return multiply(x);
      case 8: return x.rank() > 2 && dim(x, 1).is_constant() ? convolve(x) : multiply(x);
      case 9:
      case 10: return read_windows(cast(x, dtype::Float32()));
      case 11: return pad(x);
      case 12: return interrupt(x);
      default:
        return cast(x,
                    std::array<DType, 3>{dtype::Float64(), dtype::Float16(), dtype::Int32()}[index_below(3)]);
    }
  }

  /// One of the same type, which may be `x` itself.
  SymbolVar partner(SymbolVar x) {
    for (const SymbolVar other : earlier_) {
      if (other.type().shape == x.type().shape && one_in(2)) return cast(other, x.dtype());
    }
    return one_in(3) ? reversed(x) : x;
  }

  SymbolVar reversed(SymbolVar x) {
    return opr::Subtensor::make(x, {opr::AxisIndexer::make_interval(any_axis(x), {}, {}, x.make_scalar(-1))});
  }

  SymbolVar view(SymbolVar x) {
    std::vector<int> pattern(x.rank());
    std::iota(pattern.begin(), pattern.end(), 0);
    std::swap(pattern[index_below(x.rank())], pattern[index_below(x.rank())]);
    const int axis = any_axis(x);
    const auto begin = static_cast<int>(between(0, 3));
    switch (between(0, 4)) {
      case 0: return reversed(x);
      case 1: return interval(x, axis, begin, one_in(2) ? -1 : 1000, static_cast<int>(between(1, 3)));
      case 2: return small(x + opr::Broadcast::make(interval(x, axis, 0, 1), x.symshape()));
      default: return opr::Dimshuffle::make(x, pattern);
    }
  }

  SymbolVar reshape(SymbolVar x) {
    Dims shape = x.type().shape;
    const auto axis = shape.begin() + any_axis(x);
    const int64_t factor = between(2, 3);
    if (shape.size() < 5 && axis->is_constant() && axis->value() % factor == 0) {
      *axis = axis->value() / factor;
      shape.insert(axis + between(0, 1), factor);
    } else if (shape.size() > 2 && axis + 1 != shape.end()) {
      axis[1] = axis[0] * axis[1];
      shape.erase(axis);
    }
    return x.reshape(opr::integers(*graph_, shape));
  }

  SymbolVar reduce(SymbolVar x, bool keeps_axis = true) {
    const int axis = any_axis(x);
    if (one_in(5)) return small(cast(opr::argmax(x, {axis, keeps_axis}), x.dtype()));
    const auto mode = one_in(3) ? opr::Reduce::Mode::MAX : opr::Reduce::Mode::SUM;
    return small(opr::Reduce::make(x, opr::integers(*graph_, {axis}), {mode, keeps_axis}));
  }

  SymbolVar multiply(SymbolVar x) {
    const int last = static_cast<int>(x.rank()) - 1;
    if (!dim(x, last).is_constant() || one_in(4)) {
      std::vector<int> pattern(x.rank());
      std::iota(pattern.begin(), pattern.end(), 0);
      std::swap(pattern.back(), pattern[x.rank() - 2]);
      return small(opr::matmul(x, opr::Dimshuffle::make(partner(x), pattern)));
    }
    Dims shape{dim(x, last), between(1, 50)};
    if (last > 1 && dim(x, last - 2).is_constant() && one_in(2))
      shape.insert(shape.begin(), dim(x, last - 2));
    return small(opr::matmul(x, weights(evaluate_shape(shape), x.dtype())));
  }

  SymbolVar convolve(SymbolVar x) {
    if (!x.dtype().is_float()) x = cast(x, dtype::Float32());
    const bool is_transposed = one_in(4);
    const int64_t channels = extent(x, 1);
    const int64_t groups = one_in(3) ? channels : 1;
    const int64_t made = groups > 1 ? between(1, 2) : between(1, 40);
    Dims filter = is_transposed ? Dims{channels, made} : Dims{made * groups, channels / groups};
    opr::Window window;
    for (int axis = 2; axis < static_cast<int>(x.rank()); ++axis) {
      // With 3 x 3 taps, Winograd's fractions would round.
      const int64_t taps = between(1, std::min<int64_t>(axis == 2 ? 4 : 2, extent(x, axis)));
      filter.emplace_back(taps);
      window.strides.push_back(between(1, 2));
      window.pads_begin.push_back(between(0, taps - 1));
      window.pads_end.push_back(is_transposed ? 0 : between(0, 2));
    }
    const SymbolVar w = weights(evaluate_shape(filter), x.dtype());
    return small(is_transposed ? opr::conv_transpose(x, w, {}, {window, groups})
                               : opr::conv(x, w, {}, {window, groups}));
  }

  SymbolVar read_windows(SymbolVar x) {
    const int axis = any_axis(x);
    std::vector<WindowRead> reads;
    InputWindow window{.axis = static_cast<size_t>(axis)};
    for (int64_t count = between(1, 2); count > 0; --count) {
      if (one_in(3)) window.step = between(1, 4);
      if (one_in(3)) window.divisor = between(1, 3);
      window.first = one_in(10) ? -1000 : between(-6, 4);
      window.last = std::max<int64_t>(window.first, -6) + between(0, 5);
      reads.push_back({reads.empty() ? x : partner(x), window, !one_in(8)});
    }
    return small(sum_windows(reads, floor_div(dim(x, axis) * window.divisor, window.step) + between(0, 1)));
  }

  SymbolVar pad(SymbolVar x) {
    opr::Padding::Param param{.mode = static_cast<opr::Padding::Mode>(between(0, 2)), .value = 2};
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      param.front.push_back(one_in(2) ? between(0, 3) : 0);
      param.back.push_back(one_in(2) ? between(0, 3) : 0);
    }
    return opr::Padding::make(x, param);
  }

  /// What a loop cannot hold, or must keep whole.
  SymbolVar interrupt(SymbolVar x) {
    const auto copy = [](auto inputs, auto outputs) { outputs[0]->copy_from_fixlayout(*inputs[0]); };
    switch (between(0, 6)) {
      case 0: return opr::Copy::make(x, CompNode::load(one_in(2) ? "cpu1" : "sim0"));
      case 1: return set_priority(x + 1, static_cast<int>(between(-1, 1)));
      case 2: return opr::ExternCall::make(copy, {x}, {{x.dtype(), x.type().shape}})[0];
      case 3: add_output(opr::nonzero(x)); return x;
      case 4: return small(opr::Cumsum::make(x, x.make_scalar(any_axis(x)), {}));
      default: x = x + 1;
    }
    x.node()->add_flag(one_in(2) ? VarFlag::NO_MEM_RECLAIM : VarFlag::NO_SYS_STATIC_MEM_ALLOC);
    return x;
  }

  std::mt19937 random_;
  std::shared_ptr<ComputingGraph> graph_ = make_graph();
  Subject subject_;
  DimValues dims_;
  SymbolVarArray earlier_;
};

void check_graphs(uint32_t first_seed, uint32_t usual_count) {
  const uint32_t count = scaled_count(usual_count);
  Coverage coverage;
  for (uint32_t seed = first_seed; seed < first_seed + count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    ASSERT_NO_THROW(coverage += OddGraph(seed).check());
  }
  EXPECT_GT(coverage.with_loops, count / 2);
  coverage.expect_few_skipped(0.15, 0.45);
}

TEST(Tiling, ChangesNoResultOfOddGraphs) { check_graphs(0, 12); }
TEST(SlowTiling, ChangesNoResultOfOddGraphs) { check_graphs(1000, 80); }

}  // namespace
}  // namespace inlay::test

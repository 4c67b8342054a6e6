// Kernels that find the best elements along an axis. They compare in `T`, which holds all values of the
// dtype.

#include <cstdlib>
#include <optional>
#include <utility>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/ranking_ops.h"
#include "movement/element_runs.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

constexpr size_t kInput = 0;
constexpr size_t kIndices = 1;
constexpr size_t kValues = 2;

constexpr int64_t kTile = 256;

// Evenly spaced elements. To find the smallest ones, their order is reversed as they are read.
template <class T>
struct Line {
  const std::byte* first;
  ptrdiff_t step;
  int64_t length;
  DType dtype;
  bool is_reversed;

  static T reversed(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      return -value;
    } else {
      return ~value;
    }
  }

  void load(T* values, int64_t start, int64_t count) const {
    load_run(values, first + start * step, step, count, dtype);
    if (is_reversed) std::transform(values, values + count, values, reversed);
  }

  T operator[](int64_t index) const {
    T value;
    if (has_bits_of<T>(dtype)) {
      value = *reinterpret_cast<const T*>(first + index * step);
    } else {
      load_run(&value, first + index * step, 0, 1, dtype);
    }
    return is_reversed ? reversed(value) : value;
  }

  /// Calls `body(index, value)` for the elements from `start` on, but may skip those below `bound`, which
  /// `body` may raise.
  template <class Body>
  void scan(int64_t start, const T& bound, const Body& body) const {
    constexpr int64_t kSkippedAtOnce = 32;
    T values[kTile];
    for (; start < length; start += kTile) {
      const int64_t count = std::min(kTile, length - start);
      load(values, start, count);
      for (int64_t i = 0; i < count; i += kSkippedAtOnce) {
        const int64_t end = std::min(i + kSkippedAtOnce, count);
        int below = 0;
        for (int64_t k = i; k < end; ++k) below += values[k] < bound ? 1 : 0;
        if (below == end - i) continue;
        for (int64_t k = i; k < end; ++k) body(start + k, values[k]);
      }
    }
  }
};

template <class T>
class ArgBestKernel final : public Kernel {
 public:
  ArgBestKernel(const opr::ArgBestOp& op, int threads) : param_(op.param()), threads_(threads) {}

  void run(KernelContext& context) const override {
    constexpr int64_t kLeastLinesAtOnce = 8;
    constexpr int64_t kShortLine = 32;
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    const int64_t length = input.layout.extent(param_.axis);
    const ptrdiff_t step = byte_step(input.layout, param_.axis);
    Walk lines = Walk::around({&input.layout, &output.layout}, param_.axis).in_memory_order(kInput);
    const Loop finest = lines.innermost();
    const bool takes_several = finest.extent >= kLeastLinesAtOnce && length > 0 &&
                               std::in_range<int32_t>(length) &&
                               (length <= kShortLine || std::abs(finest.step[kInput]) < std::abs(step));
    const Loop across = takes_several ? lines.take_innermost() : Loop();
    parallel_tiles(threads_, lines, across, kTile, length, [&](const Offsets& at, int64_t width) {
      const Line<T> line{input.data + at[kInput], step, length, input.layout.dtype, !param_.largest};
      std::byte* const winners = output.data + at[kIndices];
      if (width > 1) return search_several(line, {width, across.step}, winners);
      *reinterpret_cast<int64_t*>(winners) = search(line);
    });
  }

 private:
  bool replaces(T value, T best) const {
    return param_.last_of_equals ? !beats(best, value) : beats(value, best);
  }

  int64_t search(const Line<T>& line) const {
    int64_t winner = 0;
    T best = line.length > 0 ? line[0] : T();
    // With the maximum as the bound from the start, few elements are looked at one by one.
    std::optional<T> peak;
    if constexpr (std::is_same_v<T, float>) {
      if (!line.is_reversed && is_array_of<T>(line.dtype, line.step))
        peak = RowMath<T>::get().max(reinterpret_cast<const T*>(line.first), line.length);
    }
    line.scan(1, peak ? *peak : best, [&](int64_t index, T value) {
      if (!replaces(value, best)) return;
      winner = index;
      best = value;
    });
    return winner;
  }

  void search_several(const Line<T>& line, const Loop& across, std::byte* results) const {
    Line<T> neighbours{line.first, across.step[kInput], across.extent, line.dtype, line.is_reversed};
    T best[kTile];
    T values[kTile];
    int32_t winners[kTile] = {};
    neighbours.load(best, 0, across.extent);
    for (int32_t index = 1; index < line.length; ++index) {
      neighbours.first += line.step;
      neighbours.load(values, 0, across.extent);
      for (int64_t i = 0; i < across.extent; ++i) {
        const bool wins = replaces(values[i], best[i]);
        best[i] = wins ? values[i] : best[i];
        winners[i] = wins ? index : winners[i];
      }
    }
    for (int64_t i = 0; i < across.extent; ++i)
      *reinterpret_cast<int64_t*>(results + i * across.step[kIndices]) = winners[i];
  }

  opr::ArgBestOp::Param param_;
  int threads_;
};

// The best k positions of a line, as a heap with the worst of them on top. It lives in the output's
// indices, whose strides the standard heap functions cannot take, and so needs no workspace.
template <class T>
class BestPositions {
 public:
  BestPositions(const Line<T>& line, std::byte* slots, ptrdiff_t step)
      : line_(line), slots_(slots), step_(step) {}

  int64_t& operator[](int64_t slot) const { return *reinterpret_cast<int64_t*>(slots_ + slot * step_); }

  /// Leaves them best first.
  void find(int64_t k) const {
    for (int64_t slot = 0; slot < k; ++slot) (*this)[slot] = slot;
    for (int64_t slot = k / 2; slot-- > 0;) sink(slot, k);
    T worst = line_[(*this)[0]];
    line_.scan(k, worst, [&](int64_t index, T value) {
      if (!precedes(value, worst)) return;
      (*this)[0] = index;
      sink(0, k);
      worst = line_[(*this)[0]];
    });
    if (step_ == sizeof(int64_t))
      return std::sort(&(*this)[0], &(*this)[0] + k, [&](int64_t a, int64_t b) { return is_worse(b, a); });
    for (int64_t size = k; --size > 0;) {
      std::swap((*this)[0], (*this)[size]);
      sink(0, size);
    }
  }

 private:
  // NaN is the greatest, so it comes last among the smallest.
  bool precedes(T a, T b) const { return !either(a <= b, is_nan(line_.is_reversed ? a : b)); }

  bool is_worse(int64_t position, int64_t other) const {
    const T a = line_[position];
    const T b = line_[other];
    return precedes(b, a) || (!precedes(a, b) && position > other);
  }

  void sink(int64_t slot, int64_t size) const {
    for (int64_t child = 2 * slot + 1; child < size; slot = child, child = 2 * slot + 1) {
      if (child + 1 < size && is_worse((*this)[child + 1], (*this)[child])) ++child;
      if (!is_worse((*this)[child], (*this)[slot])) return;
      std::swap((*this)[slot], (*this)[child]);
    }
  }

  const Line<T>& line_;
  std::byte* slots_;
  ptrdiff_t step_;
};

template <class T>
class TopKKernel final : public Kernel {
 public:
  TopKKernel(const opr::TopKOp& op, int threads)
      : axis_(op.axis()), largest_(op.largest()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView values = context.output(0);
    const TensorView indices = context.output(1);
    const int64_t k = values.layout.extent(axis_);
    const Walk lines = Walk::around({&input.layout, &indices.layout, &values.layout}, axis_);
    parallel_for_each(threads_, lines, 8 * input.layout.extent(axis_), [&](const Offsets& at) {
      const Line<T> line{input.data + at[kInput], byte_step(input.layout, axis_), input.layout.extent(axis_),
                         input.layout.dtype, !largest_};
      const BestPositions<T> best(line, indices.data + at[kIndices], byte_step(indices.layout, axis_));
      best.find(k);
      for (int64_t slot = 0; slot < k; ++slot) {
        copy_run(values.data + at[kValues] + slot * byte_step(values.layout, axis_), 0,
                 line.first + best[slot] * line.step, 0, 1, line.dtype.size());
      }
    });
  }

 private:
  size_t axis_;
  bool largest_;
  int threads_;
};

template <template <class> class Typed, class Op>
std::unique_ptr<Kernel> make_typed(const Op& op, const KernelRequest& request) {
  if (is_computed_in_float32(request.inputs[0].dtype))
    return std::make_unique<Typed<float>>(op, request.threads);
  return visit_widest(request.inputs[0].dtype, [&]<class T>() -> std::unique_ptr<Kernel> {
    return std::make_unique<Typed<T>>(op, request.threads);
  });
}

}  // namespace

std::unique_ptr<Kernel> make_ranking_kernel(const KernelRequest& request) {
  if (const auto* op = as<opr::ArgBestOp>(request.op)) return make_typed<ArgBestKernel>(*op, request);
  if (const auto* op = as<opr::TopKOp>(request.op)) return make_typed<TopKKernel>(*op, request);
  return nullptr;
}

}  // namespace inlay::cpu

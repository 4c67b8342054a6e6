// Kernels that find the best elements along an axis. They compare in `T`, the dtype's widest type.

#include <utility>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/ranking_ops.h"
#include "movement/element_runs.h"
#include "rows/fold.h"

namespace inlay::cpu {
namespace {

constexpr size_t kInput = 0;
constexpr size_t kIndices = 1;
constexpr size_t kValues = 2;

// The elements along the searched axis at one position of the others.
template <class T>
struct Line {
  const std::byte* first;
  ptrdiff_t step;
  int64_t length;
  DType dtype;

  Line(const TensorView& input, size_t axis, ptrdiff_t offset)
      : first(input.data + offset),
        step(byte_step(input.layout, axis)),
        length(input.layout.extent(axis)),
        dtype(input.layout.dtype) {}

  T operator[](int64_t index) const {
    T value;
    load_run(&value, first + index * step, 0, 1, dtype);
    return value;
  }

  /// Calls `body(index, value)` for the elements from `start` on.
  template <class Body>
  void scan(int64_t start, const Body& body) const {
    constexpr int64_t kTile = 256;
    T values[kTile];
    for (; start < length; start += kTile) {
      const int64_t count = std::min(kTile, length - start);
      load_run(values, first + start * step, step, count, dtype);
      for (int64_t i = 0; i < count; ++i) body(start + i, values[i]);
    }
  }
};

template <class T>
class ArgBestKernel final : public Kernel {
 public:
  ArgBestKernel(const opr::ArgBestOp& op, int threads) : param_(op.param()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    const Walk lines = Walk::around({&input.layout, &output.layout}, param_.axis).in_memory_order(kInput);
    parallel_for_each(threads_, lines, 4 * input.layout.extent(param_.axis), [&](const Offsets& at) {
      const Line<T> line(input, param_.axis, at[kInput]);
      int64_t winner = 0;
      T best = line.length > 0 ? line[0] : T();
      line.scan(1, [&](int64_t index, T value) {
        if (param_.last_of_equals ? beats(best, value) : !beats(value, best)) return;
        winner = index;
        best = value;
      });
      *reinterpret_cast<int64_t*>(output.data + at[kIndices]) = winner;
    });
  }

 private:
  bool beats(T a, T b) const { return (param_.largest ? a > b : a < b) || (is_nan(a) && !is_nan(b)); }

  opr::ArgBestOp::Param param_;
  int threads_;
};

// The best k positions of a line, as a heap with the worst of them on top. It lives in the output's
// indices, whose strides the standard heap functions cannot take, and so needs no workspace.
template <class T>
class BestPositions {
 public:
  BestPositions(const Line<T>& line, bool largest, std::byte* slots, ptrdiff_t step)
      : line_(line), largest_(largest), slots_(slots), step_(step) {}

  int64_t& operator[](int64_t slot) const { return *reinterpret_cast<int64_t*>(slots_ + slot * step_); }

  /// Leaves them best first.
  void find(int64_t k) const {
    for (int64_t slot = 0; slot < k; ++slot) (*this)[slot] = slot;
    for (int64_t slot = k / 2; slot-- > 0;) sink(slot, k);
    T worst = line_[(*this)[0]];
    line_.scan(k, [&](int64_t index, T value) {
      if (!beats(value, worst)) return;
      (*this)[0] = index;
      sink(0, k);
      worst = line_[(*this)[0]];
    });
    for (int64_t size = k; --size > 0;) {
      std::swap((*this)[0], (*this)[size]);
      sink(0, size);
    }
  }

 private:
  bool beats(T a, T b) const {
    if (!largest_) std::swap(a, b);
    return a > b || (is_nan(a) && !is_nan(b));
  }

  bool is_worse(int64_t slot, int64_t other) const {
    const T a = line_[(*this)[slot]];
    const T b = line_[(*this)[other]];
    return beats(b, a) || (!beats(a, b) && (*this)[slot] > (*this)[other]);
  }

  void sink(int64_t slot, int64_t size) const {
    for (int64_t child = 2 * slot + 1; child < size; slot = child, child = 2 * slot + 1) {
      if (child + 1 < size && is_worse(child + 1, child)) ++child;
      if (!is_worse(child, slot)) return;
      std::swap((*this)[slot], (*this)[child]);
    }
  }

  const Line<T>& line_;
  bool largest_;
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
      const Line<T> line(input, axis_, at[kInput]);
      const BestPositions<T> best(line, largest_, indices.data + at[kIndices],
                                  byte_step(indices.layout, axis_));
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
std::unique_ptr<Kernel> make_widest(const Op& op, const KernelRequest& request) {
  return visit_widest(request.inputs[0].dtype, [&]<class T>() -> std::unique_ptr<Kernel> {
    return std::make_unique<Typed<T>>(op, request.threads);
  });
}

}  // namespace

std::unique_ptr<Kernel> make_ranking_kernel(const KernelRequest& request) {
  if (const auto* op = as<opr::ArgBestOp>(request.op)) return make_widest<ArgBestKernel>(*op, request);
  if (const auto* op = as<opr::TopKOp>(request.op)) return make_widest<TopKKernel>(*op, request);
  return nullptr;
}

}  // namespace inlay::cpu

// Reductions. Floats are accumulated as doubles.
//
// The n-th reduced element, in row-major order, joins partial total n % kLanes, and those totals join in
// a fixed tree. That order can be vectorised along the reduced axes and across the kept ones alike, so the
// kernel follows the memory and the result does not depend on it.

#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <limits>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/inference.h"
#include "inlay/opr/reduce_op.h"
#include "movement/element_runs.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

using Mode = opr::Reduce::Mode;
using AxisSet = std::bitset<TensorShape::MAX_NDIM>;

constexpr size_t kInput = 0;
constexpr size_t kOutput = 1;
constexpr int64_t kLanes = kFoldWidth;
constexpr int64_t kTile = 128;

Fold fold_of(Mode mode) {
  if (mode == Mode::MAX) return Fold::kMax;
  if (mode == Mode::MIN) return Fold::kMin;
  return mode == Mode::PRODUCT ? Fold::kProduct : Fold::kSum;
}

template <class T>
T neutral_value(Fold fold, DType dtype) {
  if (fold == Fold::kSum || fold == Fold::kProduct) return fold == Fold::kProduct ? 1 : 0;
  if (dtype == dtype::Bool()) return fold == Fold::kMin ? 1 : 0;
  // Storing an infinity as an integer gives the end of the dtype's range.
  alignas(8) std::byte element[8];
  store_real(element, dtype, (fold == Fold::kMin ? 1 : -1) * std::numeric_limits<double>::infinity());
  T value;
  load_run(&value, element, 0, 1, dtype);
  return value;
}

template <class T>
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(const opr::Reduce::Param& param, AxisSet axes, const KernelRequest& request)
      : param_(param),
        axes_(axes),
        dtype_(request.inputs[0].dtype),
        is_float32_(dtype_ == dtype::Float32()),
        widen_(dtype_, dtype::Float32()),
        threads_(request.threads),
        fold_(fold_of(param.mode)),
        neutral_(neutral_value<T>(fold_, request.outputs[0].dtype)),
        fold_rows_(find_fold_rows(fold_)) {}

  void run(KernelContext& context) const override {
    const DeviceTensorND& input = context.input(0);
    const DeviceTensorND& output = context.output(0);
    Walk kept;
    Walk reduced;
    for (size_t axis = 0, output_axis = 0; axis < input.shape().ndim; ++axis) {
      Loop loop{input.shape().extent(axis), {byte_step(input.layout(), axis)}};
      if (!axes_[axis]) loop.step[kOutput] = byte_step(output.layout(), output_axis);
      (axes_[axis] ? reduced : kept).add(loop);
      if (!axes_[axis] || param_.keep_dims) ++output_axis;
    }
    const int64_t count = reduced.count();
    const Loop run = reduced.take_innermost();
    kept = kept.in_memory_order(kInput);
    Loop across = kept.take_finest(kInput, run.extent < kLanes ? PTRDIFF_MAX : std::abs(run.step[kInput]));
    const bool folds_along = across.extent == 1;
    // Short reductions are finished together, even if each is folded by itself.
    constexpr int64_t kElementsInTile = 8 << 10;
    const int64_t tile =
        folds_along ? std::clamp<int64_t>(kElementsInTile / std::max<int64_t>(count, 1), 1, kTile) : kTile;
    if (folds_along) across = kept.take_innermost();

    parallel_tiles(threads_, kept, across, tile, count, [&](const Offsets& at, int64_t width) {
      alignas(64) T totals[kLanes * kTile];
      const int64_t lanes = std::clamp<int64_t>(count, 1, kLanes);
      const std::byte* const first = input.raw_ptr() + at[kInput];
      if (folds_along) {
        for (int64_t i = 0; i < width; ++i) {
          alignas(64) T own[kLanes];
          std::fill_n(own, kLanes, neutral_);
          for_runs(reduced, run, [&](int64_t position, ptrdiff_t offset) {
            fold_along(own, position, first + i * across.step[kInput] + offset, run);
          });
          for (int64_t lane = 0; lane < lanes; ++lane) totals[lane * width + i] = own[lane];
        }
      } else {
        std::fill_n(totals, lanes * width, neutral_);
        for_runs(reduced, run, [&](int64_t position, ptrdiff_t offset) {
          fold_across(totals, position, first + offset, run, {width, across.step});
        });
      }
      finish(totals, lanes, width, count);
      store_run(output.raw_ptr() + at[kOutput], across.step[kOutput], totals, width, output.dtype());
    });
  }

 private:
  /// Calls `body(how many elements came before, offset)` for each run of one result.
  template <class Body>
  static void for_runs(const Walk& runs, const Loop& run, const Body& body) {
    if (runs.depth() == 0) return body(0, 0);
    int64_t position = 0;
    runs.for_each(
        [&](const Offsets& at) { body(std::exchange(position, position + run.extent), at[kInput]); });
  }

  // Joins the elements of each row, in turn, into `columns.extent` totals.
  void fold_block(T* totals, const std::byte* first, const Loop& rows, const Loop& columns) const {
    const ptrdiff_t step = columns.step[kInput];
    int64_t done = 0;
    if constexpr (std::is_same_v<T, double>) {
      if (Converter::serves(dtype_)) done = columns.extent / kFoldWidth * kFoldWidth;
      const bool are_adjacent_floats = is_float32_ && step == kFloatBytes;
      are_adjacent_floats
          ? fold_rows_(totals, first, rows.step[kInput], rows.extent, done)
          : fold_widened(totals, {const_cast<std::byte*>(first), rows.step[kInput], step}, rows.extent, done);
    }
    T values[kTile];
    for (int64_t row = 0; row < rows.extent && done < columns.extent; ++row) {
      load_run(values, first + row * rows.step[kInput] + done * step, step, columns.extent - done, dtype_);
      fold_into(totals + done, values, columns.extent - done, fold_);
    }
  }

  void fold_widened(double* totals, const Plane& block, int64_t rows, int64_t width) const {
    alignas(64) float floats[8 * kTile];
    for (int64_t row = 0; row < rows && width > 0; row += std::ssize(floats) / width) {
      const int64_t count = std::min(std::ssize(floats) / width, rows - row);
      widen_(block.from(row, 0), Plane::of(floats, width), count, width);
      fold_rows_(totals, reinterpret_cast<const std::byte*>(floats), width * kFloatBytes, count, width);
    }
  }

  // One run of one result's elements, of which `position` came before.
  void fold_along(T* totals, int64_t position, const std::byte* first, const Loop& run) const {
    const ptrdiff_t step = run.step[kInput];
    for (int64_t done = 0; done < run.extent;) {
      const int64_t lane = (position + done) % kLanes;
      const int64_t columns = std::min(kLanes - lane, run.extent - done);
      const int64_t rows = columns == kLanes ? (run.extent - done) / kLanes : 1;
      fold_block(totals + lane, first + done * step, {rows, {kLanes * step}}, {columns, {step}});
      done += rows * columns;
    }
  }

  // The same run of several results. It goes block by block, so that each lane finds its rows in the cache.
  void fold_across(T* totals, int64_t position, const std::byte* first, const Loop& run,
                   const Loop& results) const {
    constexpr int64_t kBlock = 8 * kLanes;
    const ptrdiff_t step = run.step[kInput];
    if constexpr (std::is_same_v<T, double>) {
      // Short rows are transposed together, and then each element has a total of its own.
      const int64_t lane = position % kLanes;
      if (is_float32_ && step == kFloatBytes && lane + run.extent <= kLanes &&
          results.extent % kFoldWidth == 0) {
        alignas(64) float floats[kLanes * kTile];
        widen_({const_cast<std::byte*>(first), step, results.step[kInput]}, Plane::of(floats, results.extent),
               run.extent, results.extent);
        return fold_rows_(totals + lane * results.extent, reinterpret_cast<const std::byte*>(floats), 0, 1,
                          run.extent * results.extent);
      }
    }
    for (int64_t block = 0; block < run.extent; block += kBlock) {
      const int64_t end = std::min(block + kBlock, run.extent);
      for (int64_t row = block; row < std::min(block + kLanes, end); ++row) {
        fold_block(totals + (position + row) % kLanes * results.extent, first + row * step,
                   {divide_up(end - row, kLanes), {kLanes * step}}, results);
      }
    }
  }

  void finish(T* totals, int64_t lanes, int64_t width, int64_t count) const {
    for (int64_t half = kLanes / 2; half > 0; half /= 2) {
      if (lanes <= half) continue;
      fold_into(totals, totals + half * width, (lanes - half) * width, fold_);
      lanes = half;
    }
    if (param_.mode != Mode::MEAN || (count == 0 && std::is_integral_v<T>)) return;
    for (int64_t i = 0; i < width; ++i) totals[i] /= static_cast<T>(count);
  }

  opr::Reduce::Param param_;
  AxisSet axes_;
  DType dtype_;
  bool is_float32_;
  Converter widen_;
  int threads_;
  Fold fold_;
  T neutral_;
  FoldRows fold_rows_;
};

AxisSet reduced_axes(const KernelRequest& request) {
  const std::optional<std::vector<size_t>> axes = axes_operand(request.inputs[1], request.inputs[0].rank());
  AxisSet set;
  // Axes that are not numbers leave the result's shape known only if none stays.
  if (!axes) return set.set();
  for (const size_t axis : *axes) set.set(axis);
  return set;
}

}  // namespace

std::unique_ptr<Kernel> make_reduce_kernel(const KernelRequest& request) {
  const auto* reduce = as<opr::ReduceOp>(request.op);
  if (!reduce) return nullptr;
  return visit_widest(request.outputs[0].dtype, [&]<class T>() -> std::unique_ptr<Kernel> {
    return std::make_unique<ReduceKernel<T>>(reduce->param(), reduced_axes(request), request);
  });
}

}  // namespace inlay::cpu

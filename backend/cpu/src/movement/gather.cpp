// Gathers and scatters. All their forms walk the picked elements, and find each one's place in the data.

#include <algorithm>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/fail.h"
#include "inlay/opr/gather_ops.h"
#include "movement/element_runs.h"
#include "rows/fold.h"

namespace inlay::cpu {
namespace {

using opr::Picking;
using opr::ScatterMode;

constexpr size_t kPicked = 0;
constexpr size_t kData = 1;
constexpr size_t kIndices = 2;

class Picker {
 public:
  Picker(const Picking& picking, const KernelRequest& request)
      : name_(request.op->name()),
        axes_(picking.axes(request.inputs[0], request.inputs[1])),
        first_axis_(picking.first_axis),
        depth_(picking.depth(request.inputs[1])) {}

  Walk walk(const TensorLayout& picked, const TensorLayout& data, const TensorLayout& indices) const {
    Walk walk;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const auto& [of_data, of_indices] = axes_[axis];
      walk.add({picked.extent(axis),
                {byte_step(picked, axis), of_data ? byte_step(data, *of_data) : 0,
                 of_indices ? byte_step(indices, *of_indices) : 0}});
    }
    return walk;
  }

  /// Calls `body(offset in the picked elements, offset in the data, count)` for the elements of `run` from
  /// `at` on: once if they share their indices, and otherwise for each.
  template <class Body>
  void for_pieces(const Offsets& at, const Loop& run, const TensorLayout& data, const TensorView& indices,
                  const Body& body) const {
    const int64_t piece = run.step[kIndices] == 0 ? run.extent : 1;
    for (int64_t i = 0; i < run.extent; i += piece) {
      const ptrdiff_t indexed =
          locate(indices.data + at[kIndices] + i * run.step[kIndices], indices.layout, data);
      body(at[kPicked] + i * run.step[kPicked], at[kData] + i * run.step[kData] + indexed, piece);
    }
  }

 private:
  ptrdiff_t locate(const std::byte* tuple, const TensorLayout& indices, const TensorLayout& data) const {
    ptrdiff_t offset = 0;
    for (size_t i = 0; i < depth_; ++i) {
      if (i > 0) tuple += byte_step(indices, indices.ndim - 1);
      const int64_t index = indices.dtype == dtype::Int64() ? *reinterpret_cast<const int64_t*>(tuple)
                                                            : load_integer(tuple, indices.dtype);
      const size_t axis = first_axis_ + i;
      const int64_t extent = data.extent(axis);
      if (index < -extent || index >= extent) {
        fail("{}: index {} is outside axis {}, of extent {}", name_, index, axis, extent);
      }
      offset += (index < 0 ? index + extent : index) * byte_step(data, axis);
    }
    return offset;
  }

  std::string name_;
  std::vector<Picking::Axis> axes_;
  size_t first_axis_;
  size_t depth_;
};

class GatherKernel final : public Kernel {
 public:
  GatherKernel(Picker picker, int threads) : picker_(std::move(picker)), threads_(threads) {}

  void run(KernelContext& context) const override {
    constexpr int64_t kTile = 1 << 14;
    const TensorView data = context.input(0);
    const TensorView indices = context.input(1);
    const TensorView output = context.output(0);
    const size_t size = data.layout.dtype.size();
    Walk walk = picker_.walk(output.layout, data.layout, indices.layout).in_memory_order(kPicked);
    const Loop run = walk.take_innermost();
    parallel_tiles(
        threads_, walk, run, kTile, run.step[kIndices] == 0 ? 1 : 8, [&](const Offsets& at, int64_t length) {
          picker_.for_pieces(
              at, {length, run.step}, data.layout, indices, [&](ptrdiff_t to, ptrdiff_t from, int64_t count) {
                copy_run(output.data + to, run.step[kPicked], data.data + from, run.step[kData], count, size);
              });
        });
  }

 private:
  Picker picker_;
  int threads_;
};

// Updates may land on one element, so they are made in order, by one thread.
class ScatterKernel final : public Kernel {
 public:
  ScatterKernel(Picker picker, ScatterMode mode, int threads)
      : picker_(std::move(picker)), mode_(mode), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView indices = context.input(1);
    const TensorView updates = context.input(2);
    const TensorView output = context.output(0);
    copy_view(output, context.input(0), threads_);
    Walk walk = picker_.walk(updates.layout, output.layout, indices.layout);
    const Loop run = walk.take_innermost();
    walk.for_each([&](const Offsets& at) {
      picker_.for_pieces(at, run, output.layout, indices, [&](ptrdiff_t from, ptrdiff_t to, int64_t count) {
        update(output.data + to, updates.data + from, {count, run.step}, output.layout.dtype);
      });
    });
  }

 private:
  void update(std::byte* target, const std::byte* source, const Loop& run, DType dtype) const {
    const ptrdiff_t target_step = run.step[kData];
    const ptrdiff_t source_step = run.step[kPicked];
    if (mode_ == ScatterMode::kReplace) {
      return copy_run(target, target_step, source, source_step, run.extent, dtype.size());
    }
    visit_widest(dtype, [&]<class T>() {
      constexpr int64_t kTile = 128;
      // Repeated indices can make a whole run land on one element.
      const int64_t tile = target_step == 0 ? 1 : kTile;
      T totals[kTile];
      T values[kTile];
      for (int64_t start = 0; start < run.extent; start += tile) {
        const int64_t count = std::min(tile, run.extent - start);
        load_run(totals, target + start * target_step, target_step, count, dtype);
        load_run(values, source + start * source_step, source_step, count, dtype);
        fold_into(totals, values, count, fold());
        store_run(target + start * target_step, target_step, totals, count, dtype);
      }
    });
  }

  Fold fold() const {
    if (mode_ == ScatterMode::kAdd) return Fold::kSum;
    if (mode_ == ScatterMode::kMultiply) return Fold::kProduct;
    return mode_ == ScatterMode::kMax ? Fold::kMax : Fold::kMin;
  }

  Picker picker_;
  ScatterMode mode_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_gather_kernel(const KernelRequest& request) {
  if (const auto* gather = as<opr::GatherOp>(request.op)) {
    return std::make_unique<GatherKernel>(Picker(gather->picking(), request), request.threads);
  }
  const auto* scatter = as<opr::ScatterOp>(request.op);
  if (!scatter) return nullptr;
  return std::make_unique<ScatterKernel>(Picker(scatter->picking(), request), scatter->mode(),
                                         request.threads);
}

}  // namespace inlay::cpu

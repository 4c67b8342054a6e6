// Gathers and scatters. All their forms walk the picked elements, and find each one's place in the data.

#include <algorithm>
#include <cstring>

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

  /// Calls `body(offset in the picked elements, offsets in the data)` for stretches of `run` from `at` on.
  template <class Body>
  void for_elements(const Offsets& at, const Loop& run, const TensorLayout& data, const TensorView& indices,
                    const Body& body) const {
    ptrdiff_t offsets[kLocatedAtOnce];
    for (int64_t done = 0; done < run.extent; done += kLocatedAtOnce) {
      Offsets first = at;
      run.advance(first, done);
      const int64_t count = std::min(kLocatedAtOnce, run.extent - done);
      locate(offsets, first, {count, run.step}, data, indices);
      body(first[kPicked], std::span<const ptrdiff_t>(offsets, static_cast<size_t>(count)));
    }
  }

  /// One element's offset in the data.
  ptrdiff_t locate(const Offsets& at, const TensorLayout& data, const TensorView& indices) const {
    ptrdiff_t offset = 0;
    locate(&offset, at, Loop(), data, indices);
    return offset;
  }

 private:
  static constexpr int64_t kLocatedAtOnce = 256;

  void locate(ptrdiff_t* offsets, const Offsets& at, const Loop& run, const TensorLayout& data,
              const TensorView& indices) const {
    const int64_t count = run.extent;
    for (int64_t i = 0, offset = at[kData], step = run.step[kData]; i < count; ++i, offset += step)
      offsets[i] = offset;
    const std::byte* entries = indices.data + at[kIndices];
    for (size_t axis = first_axis_; axis < first_axis_ + depth_; ++axis) {
      if (axis > first_axis_) entries += byte_step(indices.layout, indices.layout.ndim - 1);
      int64_t spare[kLocatedAtOnce];
      const bool is_array = is_array_of<int64_t>(indices.layout.dtype, run.step[kIndices]);
      if (!is_array) load_run(spare, entries, run.step[kIndices], count, indices.layout.dtype);
      const int64_t* const values = is_array ? reinterpret_cast<const int64_t*>(entries) : spare;
      const int64_t extent = data.extent(axis);
      const ptrdiff_t step = byte_step(data, axis);
      for (int64_t i = 0; i < count; ++i) {
        int64_t index = values[i];
        if (!is_index(index, extent)) [[unlikely]] {
          if (index >= 0 || index < -extent) refuse(index, axis, extent);
          index += extent;
        }
        offsets[i] += index * step;
      }
    }
  }

  [[noreturn]] void refuse(int64_t index, size_t axis, int64_t extent) const {
    fail("{}: index {} is outside axis {}, of extent {}", name_, index, axis, extent);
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
    const bool shares_indices = run.step[kIndices] == 0;
    parallel_tiles(
        threads_, walk, run, kTile, shares_indices ? 1 : 4, [&](const Offsets& at, int64_t length) {
          const ptrdiff_t step = run.step[kPicked];
          if (shares_indices) {
            return copy_run(output.data + at[kPicked], step,
                            data.data + picker_.locate(at, data.layout, indices), run.step[kData], length,
                            size);
          }
          picker_.for_elements(at, {length, run.step}, data.layout, indices, [&](ptrdiff_t to, auto offsets) {
            gather_elements(output.data + to, step, data.data, offsets, size);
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
    if (updates.layout.is_empty()) return;
    Walk walk = picker_.walk(updates.layout, output.layout, indices.layout);
    const Loop run = walk.take_innermost();
    walk.for_each([&](const Offsets& at) {
      const DType dtype = output.layout.dtype;
      if (run.step[kIndices] == 0)
        return update(output.data + picker_.locate(at, output.layout, indices), updates.data + at[kPicked],
                      run, dtype);
      picker_.for_elements(at, run, output.layout, indices, [&](ptrdiff_t from, auto offsets) {
        update_elements(output.data, offsets, updates.data + from, run.step[kPicked], dtype);
      });
    });
  }

 private:
  bool adds_floats(DType dtype) const { return mode_ == ScatterMode::kAdd && dtype == dtype::Float32(); }

  static void add_float(std::byte* target, const std::byte* source) {
    *reinterpret_cast<float*>(target) += *reinterpret_cast<const float*>(source);
  }

  void update_elements(std::byte* data, std::span<const ptrdiff_t> offsets, const std::byte* source,
                       ptrdiff_t step, DType dtype) const {
    const auto for_each = [=](const auto& change) {
      for (ptrdiff_t i = 0; i < std::ssize(offsets); ++i) change(data + offsets[i], source + i * step);
    };
    if (adds_floats(dtype))
      return for_each([](std::byte* to, const std::byte* from) { add_float(to, from); });
    if (mode_ != ScatterMode::kReplace)
      return for_each([&](std::byte* to, const std::byte* from) { update(to, from, Loop(), dtype); });
    visit_word(dtype.size(), [&]<class Word>() {
      for_each([](std::byte* to, const std::byte* from) { std::memcpy(to, from, sizeof(Word)); });
    });
  }

  void update(std::byte* target, const std::byte* source, const Loop& run, DType dtype) const {
    const ptrdiff_t target_step = run.step[kData];
    const ptrdiff_t source_step = run.step[kPicked];
    if (mode_ == ScatterMode::kReplace) {
      return copy_run(target, target_step, source, source_step, run.extent, dtype.size());
    }
    fold_run(target, target_step, source, source_step, run.extent, dtype, fold());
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

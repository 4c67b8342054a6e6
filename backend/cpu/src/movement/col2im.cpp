#include "families.h"
#include "indexing/windows.h"
#include "inlay/core/inference.h"
#include "inlay/opr/col2im_op.h"
#include "movement/strided_copy.h"
#include "rows/fold.h"

namespace inlay::cpu {
namespace {

using opr::kLeadingAxes;

/// One spatial axis. Each slide's extent and stride are the image's, with the stride in bytes.
struct Axis {
  Slide slide;
  ptrdiff_t tap_step;
  ptrdiff_t window_step;
};

class Col2ImKernel final : public Kernel {
 public:
  Col2ImKernel(const opr::Col2ImOp& op, const KernelRequest& request)
      : windows_(op.axes()),
        taps_(integer_operand(request.inputs[2], "the block's shape")),
        dtype_(request.outputs[0].dtype),
        threads_(request.threads) {}

  void run(KernelContext& context) const override {
    static constexpr std::byte kZero[sizeof(int64_t)] = {};
    const TensorView columns = context.input(0);
    const TensorView image = context.output(0);
    PerAxis<Axis> axes(windows_.size());
    ptrdiff_t tap_step = byte_step(columns.layout, 1);
    ptrdiff_t window_step = byte_step(columns.layout, 2);
    for (size_t i = axes.size(); i-- > 0;) {
      const opr::WindowAxis& window = windows_[i];
      const int64_t taps = taps_[i].evaluate(context.dims);
      const int64_t room =
          image.layout.extent(kLeadingAxes + i) + window.pad_begin + window.pad_end - window.span(taps);
      axes[i] = {
          Slide::over(image.layout, kLeadingAxes + i, window, taps, room < 0 ? 0 : room / window.stride + 1),
          tap_step, window_step};
      axes[i].slide.stride *= static_cast<ptrdiff_t>(dtype_.size());
      tap_step *= taps;
      window_step *= axes[i].slide.positions;
    }
    Walk planes;
    planes.add({image.layout.extent(0), {byte_step(image.layout, 0), byte_step(columns.layout, 0)}});
    planes.add({image.layout.extent(1), {byte_step(image.layout, 1), tap_step}});
    Walk lines = Walk::over({&image.layout}, kLeadingAxes, image.layout.ndim);
    const int64_t pixels = lines.count();
    const Loop line = lines.take_innermost();
    parallel_for_each(threads_, planes, pixels, [&](const Offsets& plane) {
      lines.for_each([&](const Offsets& at) {
        copy_run(image.data + plane[0] + at[0], line.step[0], kZero, 0, line.extent, dtype_.size());
      });
      if (!columns.layout.is_empty())
        add_taps(image.data + plane[0], columns.data + plane[1], {axes.data(), axes.size()}, {});
    });
  }

 private:
  /// Chooses a tap on each of `axes` in turn, and adds its columns to the image. `windows` walks the axes
  /// that have their tap already, without the windows in which it is padding.
  void add_taps(std::byte* image, const std::byte* columns, std::span<const Axis> axes, Walk windows) const {
    if (axes.empty()) {
      const Loop run = windows.take_innermost();
      return windows.for_each([&](const Offsets& at) {
        fold_run(image + at[0], run.step[0], columns + at[1], run.step[1], run.extent, dtype_, Fold::kSum);
      });
    }
    const auto& [slide, tap_step, window_step] = axes.front();
    for (int64_t tap = 0; tap < slide.taps; ++tap) {
      const int64_t start = slide.origin + tap * slide.dilation;
      const int64_t first = divide_up(std::max<int64_t>(-start, 0), slide.step);
      const int64_t count =
          std::min(divide_up(std::max<int64_t>(slide.extent - start, 0), slide.step), slide.positions) -
          first;
      if (count <= 0) continue;
      Walk inside = windows;
      inside.add({count, {slide.step * slide.stride, window_step}});
      add_taps(image + (start + first * slide.step) * slide.stride,
               columns + tap * tap_step + first * window_step, axes.subspan(1), inside);
    }
  }

  opr::WindowAxes windows_;
  Dims taps_;
  DType dtype_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_col2im_kernel(const KernelRequest& request) {
  const auto* const op = as<opr::Col2ImOp>(request.op);
  return op ? std::make_unique<Col2ImKernel>(*op, request) : nullptr;
}

}  // namespace inlay::cpu

#include <cmath>

#include "detection/tap_list.h"
#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/sampling_ops.h"

namespace inlay::cpu {
namespace {

using Mode = opr::GridSampleOp::Mode;
using Outside = opr::GridSampleOp::Outside;

/// Turns coordinates into the taps on one axis of an image.
template <class T>
class SampledAxis {
 public:
  SampledAxis() = default;
  SampledAxis(const opr::GridSampleOp::Param& param, int64_t extent, ptrdiff_t stride)
      : param_(param), extent_(extent), stride_(stride), length_(static_cast<T>(extent)) {}

  /// In pixels.
  T position_of(T coordinate) const {
    return param_.align_corners ? (coordinate + 1) / 2 * (length_ - 1) : ((coordinate + 1) * length_ - 1) / 2;
  }

  void find(T coordinate, AxisTaps<T>& taps) const {
    const T position = position_of(coordinate);
    taps.count = 0;
    const bool is_inside = position >= 0 && position < length_ - 1;
    if (param_.mode == Mode::kLinear && is_inside) return add_linear_taps(taps, position, extent_, stride_);
    find_anywhere(position, taps);
  }

 private:
  /// After this many pixels a reflected image repeats.
  int64_t period() const {
    return param_.align_corners ? std::max<int64_t>(2 * extent_ - 2, 1) : 2 * extent_;
  }

  void find_anywhere(T position, AxisTaps<T>& taps) const {
    // No tap of a position that is further out reaches the image.
    constexpr T kMargin = 4;
    if (position < -kMargin || position > length_ + kMargin) {
      position = param_.outside == Outside::kReflection ? std::fmod(position, static_cast<T>(period()))
                                                        : std::clamp(position, -kMargin, length_ + kMargin);
    }
    if (std::isnan(position)) return taps.add(0, position);
    const int64_t low = floor_to_integer(position);
    const T fraction = position - static_cast<T>(low);
    if (param_.mode == Mode::kNearest) {
      const bool rounds_up = fraction > T{0.5} || (fraction == T{0.5} && low % 2 != 0);
      add(taps, low + (rounds_up ? 1 : 0), 1);
    } else if (param_.mode == Mode::kLinear) {
      add(taps, low, 1 - fraction);
      add(taps, low + 1, fraction);
    } else {
      constexpr T kA = -0.75;
      const auto inner = [](T distance) {
        return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
      };
      const auto outer = [](T distance) { return kA * (distance - 1) * (distance - 2) * (distance - 2); };
      add(taps, low - 1, outer(1 + fraction));
      add(taps, low, inner(fraction));
      add(taps, low + 1, inner(1 - fraction));
      add(taps, low + 2, outer(2 - fraction));
    }
  }

  void add(AxisTaps<T>& taps, int64_t pixel, T weight) const {
    if (pixel < 0 || pixel >= extent_) {
      if (param_.outside == Outside::kZeros) return;
      pixel =
          param_.outside == Outside::kBorder ? std::clamp<int64_t>(pixel, 0, extent_ - 1) : reflected(pixel);
    }
    taps.add(pixel * stride_, weight);
  }

  int64_t reflected(int64_t pixel) const {
    const int64_t phase = (pixel % period() + period()) % period();
    return phase < extent_ ? phase : period() - phase - (param_.align_corners ? 0 : 1);
  }

  opr::GridSampleOp::Param param_;
  int64_t extent_ = 0;
  ptrdiff_t stride_ = 0;
  T length_ = 0;
};

template <class T>
class GridSampleKernel final : public Kernel {
 public:
  GridSampleKernel(const opr::GridSampleOp& op, int threads) : param_(op.param()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorLayout& x = context.input(0).layout();
    const TensorLayout& grid = context.input(1).layout();
    const TensorLayout& y = context.output(0).layout();
    const size_t rank = x.ndim - opr::kLeadingAxes;
    SampledAxis<T> axes[TensorShape::MAX_NDIM];
    // Its steps count elements.
    Walk points;
    points.add({y.extent(0), {x.stride[0], grid.stride[0], y.stride[0]}});
    for (size_t i = 0; i < rank; ++i) {
      const size_t axis = opr::kLeadingAxes + i;
      axes[i] = {param_, x.extent(axis), x.stride[axis]};
      points.add({y.extent(axis), {0, grid.stride[1 + i], y.stride[axis]}});
    }
    const ptrdiff_t coordinate_step = grid.stride[rank + 1];
    const T* const last_coordinates =
        context.input(1).ptr<T>() + static_cast<ptrdiff_t>(rank - 1) * coordinate_step;
    const bool is_bilinear = rank == 2 && param_.mode == Mode::kLinear;
    const Loop run = points.take_innermost();
    parallel_ranges(
        threads_, points.count() * run.extent, 16 + 4 * y.extent(1), [&](int64_t first, int64_t last) {
          TapList<T> list(context.input(0).ptr<T>(), context.output(0).ptr<T>(),
                          {y.extent(1), x.stride[1], y.stride[1]});
          AxisTaps<T> taps[TensorShape::MAX_NDIM];
          const SampledPlane<T> plane(x);
          const auto add_point = [&](const Offsets& at) {
            const T* const coordinates = last_coordinates + at[kGrid];
            if (is_bilinear &&
                list.add_inner_point(at[kOutput], plane, at[kImage], axes[0].position_of(coordinates[0]),
                                     axes[1].position_of(coordinates[-coordinate_step]), 1))
              return;
            for (size_t i = 0; i < rank; ++i)
              axes[i].find(coordinates[-static_cast<ptrdiff_t>(i) * coordinate_step], taps[i]);
            list.begin_point(at[kOutput]);
            add_combinations<T>(list, taps, rank, at[kImage], 1);
          };
          // The innermost loop is taken here, where its offsets stay in registers.
          int64_t point = first;
          points.for_each(first / run.extent, divide_up(last, run.extent), [&](Offsets at) {
            const int64_t skipped = point % run.extent;
            const int64_t end = std::min(last, point - skipped + run.extent);
            for (run.advance(at, skipped); point < end; ++point, run.advance(at, 1)) add_point(at);
          });
          list.flush();
        });
  }

 private:
  static constexpr size_t kImage = 0;
  static constexpr size_t kGrid = 1;
  static constexpr size_t kOutput = 2;

  opr::GridSampleOp::Param param_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_grid_sample_kernel(const KernelRequest& request) {
  const auto* op = as<opr::GridSampleOp>(request.op);
  if (!op) return nullptr;
  if (request.inputs[0].dtype == dtype::Float64())
    return std::make_unique<GridSampleKernel<double>>(*op, request.threads);
  return std::make_unique<GridSampleKernel<float>>(*op, request.threads);
}

}  // namespace inlay::cpu

#include <cmath>

#include "detection/tap_list.h"
#include "families.h"
#include "indexing/walk.h"
#include "inlay/core/fail.h"
#include "inlay/opr/sampling_ops.h"

namespace inlay::cpu {
namespace {

using Mode = opr::RoiPoolOp::Mode;

/// The bins of a region along one axis of an image.
template <class T>
class Bins {
 public:
  Bins(const opr::RoiPoolOp::Param& param, T from, T to, int64_t count, const TensorLayout& image,
       size_t axis)
      : extent_(image.extent(axis)), stride_(image.stride[axis]) {
    const auto scale = static_cast<T>(param.scale);
    T length = 0;
    if (param.mode == Mode::kMaxOfPixels) {
      start_ = std::round(from * scale);
      length = std::max<T>(std::round(to * scale) - start_ + 1, 1);
    } else {
      const T shift = param.half_pixel ? T{0.5} : 0;
      start_ = from * scale - shift;
      length = to * scale - shift - start_;
      if (!param.half_pixel) length = std::max<T>(length, 1);
    }
    size_ = length / static_cast<T>(count);
    const T samples = param.samples > 0 ? static_cast<T>(param.samples) : std::ceil(size_);
    if (!std::isfinite(size_) || samples > opr::RoiPoolOp::kMaxSamples)
      fail("roi_pool: a region from {} to {} is too large or not finite", from, to);
    samples_ = static_cast<int64_t>(std::max<T>(samples, 0));
  }

  int64_t samples() const { return samples_; }
  ptrdiff_t stride() const { return stride_; }

  /// Up to a pixel outside the image, a sample takes the border. Further out it has no taps.
  void find(int64_t bin, int64_t sample, AxisTaps<T>& taps) const {
    const T position = start_ + static_cast<T>(bin) * size_ +
                       (static_cast<T>(sample) + T{0.5}) * size_ / static_cast<T>(samples_);
    taps.count = 0;
    if (!(position >= -1 && position <= static_cast<T>(extent_))) return;
    const T inside = std::clamp<T>(position, 0, static_cast<T>(extent_ - 1));
    const int64_t low = std::min(static_cast<int64_t>(inside), extent_ - 1);
    const T fraction = inside - static_cast<T>(low);
    taps.add(low * stride_, 1 - fraction);
    taps.add(std::min(low + 1, extent_ - 1) * stride_, fraction);
  }

  /// The pixels [first, second) that a bin touches.
  std::pair<int64_t, int64_t> pixels(int64_t bin) const {
    const auto clamped = [&](T edge) {
      return static_cast<int64_t>(std::clamp<T>(start_ + edge, 0, static_cast<T>(extent_)));
    };
    return {clamped(std::floor(static_cast<T>(bin) * size_)),
            std::min(clamped(std::ceil(static_cast<T>(bin + 1) * size_)), extent_)};
  }

 private:
  int64_t extent_;
  ptrdiff_t stride_;
  T start_;
  T size_;
  int64_t samples_;
};

template <class T>
class RoiPoolKernel final : public Kernel {
 public:
  RoiPoolKernel(const opr::RoiPoolOp& op, int threads) : param_(op.param()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorLayout& x = context.input(0).layout();
    const TensorLayout& y = context.output(0).layout();
    const int64_t cost = 16 * y.extent(1) * param_.height * param_.width;
    parallel_ranges(threads_, y.extent(0), cost, [&](int64_t first, int64_t last) {
      TapList<T> list(context.input(0).ptr<T>(), context.output(0).ptr<T>(),
                      {y.extent(1), x.stride[1], y.stride[1]}, param_.mode != Mode::kAverage);
      for (int64_t region = first; region < last; ++region) add_region(list, context, region);
      list.flush();
    });
  }

 private:
  void add_region(TapList<T>& list, const KernelContext& context, int64_t region) const {
    const TensorLayout& x = context.input(0).layout();
    const TensorLayout& y = context.output(0).layout();
    const int64_t image = context.input(2).ptr<int64_t>()[region * context.input(2).layout().stride[0]];
    if (image < 0 || image >= x.extent(0))
      fail("roi_pool: batch index {} is outside a batch of {}", image, x.extent(0));
    const TensorLayout& regions = context.input(1).layout();
    const auto corner = [&](int64_t index) {
      return context.input(1).ptr<T>()[region * regions.stride[0] + index * regions.stride[1]];
    };
    const Bins<T> rows(param_, corner(1), corner(3), param_.height, x, 2);
    const Bins<T> columns(param_, corner(0), corner(2), param_.width, x, 3);
    for (int64_t row = 0; row < param_.height; ++row) {
      for (int64_t column = 0; column < param_.width; ++column) {
        list.begin_point(region * y.stride[0] + row * y.stride[2] + column * y.stride[3]);
        if (param_.mode == Mode::kMaxOfPixels) {
          add_pixels(list, image * x.stride[0], rows, row, columns, column);
        } else {
          add_samples(list, image * x.stride[0], rows, row, columns, column);
        }
      }
    }
  }

  static void add_pixels(TapList<T>& list, ptrdiff_t image, const Bins<T>& rows, int64_t row,
                         const Bins<T>& columns, int64_t column) {
    const auto [top, bottom] = rows.pixels(row);
    const auto [left, right] = columns.pixels(column);
    for (int64_t i = top; i < bottom; ++i) {
      for (int64_t j = left; j < right; ++j) list.add(image + i * rows.stride() + j * columns.stride(), 1);
    }
  }

  void add_samples(TapList<T>& list, ptrdiff_t image, const Bins<T>& rows, int64_t row,
                   const Bins<T>& columns, int64_t column) const {
    const int64_t count = rows.samples() * columns.samples();
    const T weight = param_.mode == Mode::kAverage ? 1 / static_cast<T>(std::max<int64_t>(count, 1)) : 1;
    int64_t inside = 0;
    AxisTaps<T> taps[2];
    for (int64_t i = 0; i < rows.samples(); ++i) {
      rows.find(row, i, taps[0]);
      for (int64_t j = 0; j < columns.samples() && taps[0].count > 0; ++j) {
        columns.find(column, j, taps[1]);
        add_combinations(list, taps, 2, image, weight);
        inside += taps[1].count > 0 ? 1 : 0;
      }
    }
    // A sample outside the image is 0, which a maximum must see.
    if (param_.mode == Mode::kMaxOfTerms && inside < count) list.add(image, 0);
  }

  opr::RoiPoolOp::Param param_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_roi_pool_kernel(const KernelRequest& request) {
  const auto* op = as<opr::RoiPoolOp>(request.op);
  if (!op) return nullptr;
  if (request.inputs[0].dtype == dtype::Float64())
    return std::make_unique<RoiPoolKernel<double>>(*op, request.threads);
  return std::make_unique<RoiPoolKernel<float>>(*op, request.threads);
}

}  // namespace inlay::cpu

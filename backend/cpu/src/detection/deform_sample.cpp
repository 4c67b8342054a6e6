#include <functional>
#include <numeric>

#include "detection/tap_list.h"
#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/sampling_ops.h"

namespace inlay::cpu {
namespace {

using opr::kLeadingAxes;
using Index = std::array<int64_t, TensorShape::MAX_NDIM>;

/// Where a window lies, and its offset in each tensor.
struct WindowPlace {
  /// Of its first tap, on each spatial axis.
  Index corner{};
  ptrdiff_t image = 0;
  ptrdiff_t offsets = 0;
  ptrdiff_t mask = 0;
  ptrdiff_t output = 0;
};

template <class T>
class DeformSampleKernel final : public Kernel {
 public:
  DeformSampleKernel(const opr::DeformSampleOp& op, const KernelRequest& request)
      : param_(op.param()),
        taps_(std::reduce(param_.taps.begin(), param_.taps.end(), int64_t{1}, std::multiplies())),
        has_mask_(request.inputs.size() > opr::DeformSampleOp::kFirstStarts + param_.taps.size()),
        threads_(request.threads) {}

  void run(KernelContext& context) const override {
    const TensorLayout& x = context.input(0).layout();
    const TensorLayout& y = context.output(0).layout();
    const int64_t channels = x.extent(1);
    const int64_t in_group = channels / param_.groups;
    const int64_t in_offset_group = channels / param_.offset_groups;
    const int64_t windows = static_cast<int64_t>(y.total_nr_elems()) / y.extent(1);
    parallel_ranges(threads_, windows, 4 * y.extent(1), [&](int64_t first, int64_t last) {
      // Each stretch of channels lies in one group of either kind.
      for (int64_t channel = 0; channel < channels;) {
        const int64_t count =
            std::min(in_group - channel % in_group, in_offset_group - channel % in_offset_group);
        const int64_t first_output = channel / in_group * in_group * taps_ + channel % in_group;
        TapList<T> list(context.input(0).ptr<T>() + channel * x.stride[1],
                        context.output(0).ptr<T>() + first_output * y.stride[1],
                        {count, x.stride[1], y.stride[1]});
        for (int64_t window = first; window < last; ++window)
          add_window(list, context, locate(context, window), channel / in_offset_group,
                     in_group * y.stride[1]);
        list.flush();
        channel += count;
      }
    });
  }

 private:
  WindowPlace locate(const KernelContext& context, int64_t window) const {
    const TensorLayout& y = context.output(0).layout();
    WindowPlace place;
    const auto move = [&](size_t axis, int64_t index) {
      place.offsets += index * context.input(1).layout().stride[axis];
      if (has_mask_) place.mask += index * context.inputs.back()->layout().stride[axis];
      place.output += index * y.stride[axis];
    };
    for (size_t axis = y.ndim; axis-- > kLeadingAxes; window /= y.extent(axis)) {
      const int64_t index = window % y.extent(axis);
      const DeviceTensorND& starts = context.input(opr::DeformSampleOp::kFirstStarts + axis - kLeadingAxes);
      place.corner[axis - kLeadingAxes] = starts.ptr<int64_t>()[index * starts.layout().stride[0]];
      move(axis, index);
    }
    move(0, window);
    place.image = window * context.input(0).layout().stride[0];
    return place;
  }

  void add_window(TapList<T>& list, const KernelContext& context, const WindowPlace& place,
                  int64_t offset_group, ptrdiff_t tap_step) const {
    const TensorLayout& x = context.input(0).layout();
    const size_t rank = param_.taps.size();
    const T* const offsets = context.input(1).ptr<T>() + place.offsets;
    const ptrdiff_t offset_step = context.input(1).layout().stride[1];
    const T* const mask = has_mask_ ? context.inputs.back()->ptr<T>() + place.mask : nullptr;
    const SampledPlane<T> plane(x);
    AxisTaps<T> pixels[TensorShape::MAX_NDIM];
    Index in_window{};
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t entry = offset_group * taps_ + tap;
      const auto position = [&](size_t i) {
        return static_cast<T>(place.corner[i]) + static_cast<T>(in_window[i] * param_.dilations[i]) +
               offsets[(entry * static_cast<int64_t>(rank) + static_cast<int64_t>(i)) * offset_step];
      };
      const ptrdiff_t target = place.output + tap * tap_step;
      const T weight = mask ? mask[entry * context.inputs.back()->layout().stride[1]] : 1;
      if (rank != 2 || !list.add_inner_point(target, plane, place.image, position(0), position(1), weight)) {
        for (size_t i = 0; i < rank; ++i) {
          pixels[i].count = 0;
          add_linear_taps(pixels[i], position(i), x.extent(kLeadingAxes + i), x.stride[kLeadingAxes + i]);
        }
        list.begin_point(target);
        add_combinations(list, pixels, rank, place.image, weight);
      }
      for (size_t i = rank; i-- > 0 && ++in_window[i] == param_.taps[i];) in_window[i] = 0;
    }
  }

  opr::DeformSampleOp::Param param_;
  int64_t taps_;
  bool has_mask_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_deform_sample_kernel(const KernelRequest& request) {
  const auto* op = as<opr::DeformSampleOp>(request.op);
  if (!op) return nullptr;
  if (request.inputs[0].dtype == dtype::Float64())
    return std::make_unique<DeformSampleKernel<double>>(*op, request);
  return std::make_unique<DeformSampleKernel<float>>(*op, request);
}

}  // namespace inlay::cpu

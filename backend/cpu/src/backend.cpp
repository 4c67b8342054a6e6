#include "inlay/cpu/backend.h"

#include "families.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/recurrence_op.h"
#include "overwrites.h"
#include "products/encoded_matrix.h"
#include "products/self_packing.h"

namespace inlay::cpu {
namespace {

constexpr std::unique_ptr<Kernel> (*kMakers[])(const KernelRequest&) = {
    // Arithmetic.
    make_accumulate_kernel,
    make_attention_kernel,
    make_conv_kernel,
    make_elementwise_kernel,
    make_extremes_kernel,
    make_fourier_kernel,
    make_matmul_kernel,
    make_pick_class_kernel,
    make_pool_kernel,
    make_random_kernel,
    make_recurrence_kernel,
    make_softmax_kernel,
    make_utility_kernel,
    // Moving and selecting data.
    make_cache_write_kernel,
    make_copy_kernel,
    make_pad_kernel,
    make_packed_lookup_kernel,
    make_gather_kernel,
    make_normalization_kernel,
    make_positions_kernel,
    make_ranking_kernel,
    make_reduce_kernel,
    make_resize_kernel,
    make_running_totals_kernel,
    make_skew_kernel,
    // Detection, and rarer operators.
    make_bit_cast_kernel,
    make_col2im_kernel,
    make_deform_sample_kernel,
    make_determinant_kernel,
    make_grid_sample_kernel,
    make_roi_pool_kernel,
    make_sort_rows_kernel,
    make_suppression_kernel,
};

constexpr size_t kTable = 0;
constexpr size_t kWeights = 1;
/// Winograd's method has a third of the products, and its transforms.
constexpr double kWinogradShare = 0.6;

/// As for plain float32. Absent unless the request is for a product whose kernel takes packed weights.
std::optional<Packing> order_of_weights(const KernelRequest& request) {
  const auto* const conv = as<opr::ConvOp>(request.op);
  const auto* const product_op = as<opr::ProductOp>(request.op);
  if (!product_op && !as<opr::RecurrenceOp>(request.op)) return std::nullopt;
  const VarType& type = request.inputs[kWeights];
  if (!((product_op && product_op->is_integer()) || is_computed_in_float32(type.dtype)) ||
      !all_constant(type.shape) || product(type.shape) == 0)
    return std::nullopt;
  const TensorShape shape = evaluate_shape(type.shape);
  if (!product_op) return recurrence_packing(shape);
  return conv ? conv_packing(*conv, shape, request.inputs[0].dtype) : matmul_packing(shape);
}

Packing for_encoding(Packing order, const KernelRequest& request) {
  order.panel_width = kEncodedPanelWidth;
  order.lanes = kEncodedLanes;
  order.has_sums = request.inputs[kWeights].dtype.is_integer();
  return order;
}

/// What holds wherever the CPU's kernels run.
template <class Base>
class KernelAbilities : public Base {
 public:
  bool reads_any_strides(const Operator&, size_t) const final { return true; }
  bool writes_any_strides(const Operator&) const final { return true; }
  AxisOrder image_order() const final { return AxisOrder::kChannelsLast; }
  std::vector<MayOverwrite> overwrites(const Operator& op, size_t input_count) const final {
    return possible_overwrites(op, input_count);
  }

  // For one core with 256-bit vectors. `bench/run costs` shows how well the ratios fit a machine.
  Abilities::Costs costs() const final {
    return {.flops_per_nanosecond = 85,
            .moved_bytes_per_nanosecond = 20,
            .halo_bytes_per_nanosecond = 25,
            .reread_bytes_per_nanosecond = 18,
            .call_nanoseconds = 1000,
            .threaded_call_nanoseconds = 3000};
  }
  double share_of_flops(const KernelRequest& request) const final {
    return may_take_winograd(request) ? kWinogradShare : 1;
  }
};

/// For users' devices, whose own kernels know nothing of packings and tiles.
class DefaultAbilities final : public KernelAbilities<Abilities> {
 public:
  std::optional<Packing> packing(const KernelRequest&, size_t) const override { return std::nullopt; }
  bool reads_packed(const KernelRequest&, size_t, const Packing&) const override { return false; }
  bool runs_tiles() const override { return false; }
};

class Cpu final : public KernelAbilities<CpuBackend> {
 public:
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request) const override {
    if (request.packings.empty() && request.inputs.size() > kWeights && request.inputs[kWeights].constant) {
      if (const std::optional<Packing> wanted = packing(request, kWeights))
        return make_self_packing(request, kWeights, *wanted, *this);
    }
    for (const auto make : kMakers) {
      if (std::unique_ptr<Kernel> kernel = make(request)) return kernel;
    }
    return nullptr;
  }

  std::optional<Packing> packing(const KernelRequest& request, size_t input) const override {
    if (input == kTable) return table_packing(request);
    const std::optional<Packing> order = input == kWeights ? order_of_weights(request) : std::nullopt;
    if (!order) return std::nullopt;
    const VarType& weights = request.inputs[kWeights];
    if (const auto encoded =
            weights.constant ? with_encoding(for_encoding(*order, request), weights.constant) : std::nullopt)
      return encoded;
    return weights.dtype == dtype::Float32() && request.inputs[0].dtype == dtype::Float32() ? order
                                                                                            : std::nullopt;
  }

  bool reads_packed(const KernelRequest& request, size_t input, const Packing& offered) const override {
    if (input == kTable) return looks_up_packed(request, offered);
    if (!offered.is_encoded()) return packing(request, input) == offered;
    const std::optional<Packing> order = input == kWeights ? order_of_weights(request) : std::nullopt;
    if (!order) return false;
    Packing readable = for_encoding(*order, request);
    readable.parts = offered.parts;
    return readable == offered;
  }

  bool runs_tiles() const override { return true; }
  const Abilities& default_abilities() const override { return default_abilities_; }

 private:
  DefaultAbilities default_abilities_;
};

}  // namespace

const CpuBackend& backend() {
  static const Cpu kBackend;
  return kBackend;
}

}  // namespace inlay::cpu

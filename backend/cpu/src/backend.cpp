#include "inlay/cpu/backend.h"

#include "families.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/matmul_op.h"
#include "overwrites.h"
#include "products/self_packing.h"

namespace inlay::cpu {
namespace {

constexpr std::unique_ptr<Kernel> (*kMakers[])(const KernelRequest&) = {
    // Arithmetic.
    make_accumulate_kernel,
    make_attention_kernel,
    make_conv_kernel,
    make_elementwise_kernel,
    make_matmul_kernel,
    make_pool_kernel,
    make_utility_kernel,
    // Moving and selecting data.
    make_copy_kernel,
    make_pad_kernel,
    make_packed_lookup_kernel,
    make_gather_kernel,
    make_normalization_kernel,
    make_positions_kernel,
    make_ranking_kernel,
    make_reduce_kernel,
    make_resize_kernel,
};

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

  // Fitted to one core with 256-bit vectors.
  Abilities::Costs costs() const final {
    return {.flops_per_nanosecond = 85,
            .moved_bytes_per_nanosecond = 20,
            .halo_bytes_per_nanosecond = 25,
            .reread_bytes_per_nanosecond = 18,
            .call_nanoseconds = 1000,
            .threaded_call_nanoseconds = 3000};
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
    const VarType& type = request.inputs[input];
    if (input != kWeights || type.dtype != dtype::Float32() || !all_constant(type.shape) ||
        product(type.shape) == 0)
      return std::nullopt;
    if (const auto* conv = as<opr::ConvOp>(request.op))
      return conv_packing(*conv, evaluate_shape(type.shape));
    if (as<opr::MatMulOp>(request.op)) return matmul_packing(evaluate_shape(type.shape));
    return std::nullopt;
  }

  bool reads_packed(const KernelRequest& request, size_t input, const Packing& offered) const override {
    return input == 0 ? looks_up_packed(request, offered) : packing(request, input) == offered;
  }

  bool runs_tiles() const override { return true; }
  const Abilities& default_abilities() const override { return default_abilities_; }

 private:
  static constexpr size_t kWeights = 1;

  DefaultAbilities default_abilities_;
};

}  // namespace

const CpuBackend& backend() {
  static const Cpu kBackend;
  return kBackend;
}

}  // namespace inlay::cpu

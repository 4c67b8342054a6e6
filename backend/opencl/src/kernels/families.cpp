#include "kernels/families.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/error.h"
#include "inlay/opr/gather_ops.h"
#include "kernels/packed.h"

namespace inlay::opencl {
namespace {

constexpr std::unique_ptr<Kernel> (*kMakers[])(Queue&, const KernelRequest&) = {
    make_accumulate_kernel,  make_attention_kernel, make_cache_write_kernel, make_conv_kernel,
    make_elementwise_kernel, make_gather_kernel,    make_matmul_kernel,      make_normalization_kernel,
    make_pad_kernel,         make_pool_kernel,      make_range_kernel,       make_reduce_kernel,
    make_resize_kernel};

constexpr size_t kTable = 0;
constexpr size_t kWeights = 1;

bool is_too_large(const VarType& type) try {
  return upper_bound(type.shape, BoundMethod::kInterval).value_or(0) > INT32_MAX;
} catch (const InvalidArgument&) {
  return true;
}

/// A walk leaves out the axes of extent 1.
bool suits_kernels(const VarType& type) {
  return type.dtype != dtype::Float64() && !is_too_large(type) &&
         type.rank() - static_cast<size_t>(std::ranges::count(type.shape, Dim(1))) <= kMostAxes;
}

bool has_suitable_types(const KernelRequest& request) {
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    if (request.op->input_use(i) == InputUse::kDeviceValue && !suits_kernels(request.inputs[i])) return false;
  }
  return std::ranges::all_of(request.outputs, suits_kernels);
}

/// Each row by itself, unless that repeats scales which belong to the columns.
std::optional<Packing> table_packing(const KernelRequest& request) {
  const VarType& type = request.inputs[kTable];
  if (!as<opr::GatherOp>(request.op) || !type.constant || type.rank() != 2 ||
      !is_computed_in_float32(type.dtype) || !stated_encoding(*type.constant))
    return std::nullopt;
  const TensorShape shape = evaluate_shape(type.shape);
  const size_t plain_bytes = shape.total_nr_elems() * type.dtype.size();
  for (const Packing& order :
       {Packing{.channels = shape.extent(1), .columns = shape.extent(0), .columns_first = true},
        in_encoded_panels({.channels = shape.extent(0), .columns = shape.extent(1)})}) {
    const std::optional<Packing> encoded = with_encoding(order, type.constant);
    if (encoded && encoded->layout().span().dist_byte() < plain_bytes && looks_up_packed(request, *encoded))
      return encoded;
  }
  return std::nullopt;
}

std::optional<Packing> order_of_weights(const KernelRequest& request, size_t input) {
  if (input != kWeights) return std::nullopt;
  const VarType& type = request.inputs[kWeights];
  if (!is_computed_in_float32(type.dtype) || !all_constant(type.shape) || product(type.shape) == 0)
    return std::nullopt;
  const std::optional<Packing> of_conv = conv_order(request);
  return of_conv ? of_conv : matmul_order(request);
}

class DeviceAbilities final : public Abilities {
 public:
  explicit DeviceAbilities(const Abilities& cpu) : cpu_(cpu) {}

  bool reads_any_strides(const Operator&, size_t) const override { return true; }
  bool writes_any_strides(const Operator&) const override { return true; }
  AxisOrder image_order() const override { return AxisOrder::kChannelsLast; }

  // As on the CPU, whoever writes an element, a row or a query's result has read it before.
  std::vector<MayOverwrite> overwrites(const Operator& op, size_t input_count) const override {
    return cpu_.overwrites(op, input_count);
  }

  std::optional<Packing> packing(const KernelRequest& request, size_t input) const override {
    if (input == kTable) return table_packing(request);
    const std::optional<Packing> order = order_of_weights(request, input);
    if (!order) return std::nullopt;
    const VarType& weights = request.inputs[kWeights];
    if (weights.constant) {
      if (const auto encoded = with_encoding(in_encoded_panels(*order), weights.constant)) return encoded;
    }
    return weights.dtype == dtype::Float32() ? order : std::nullopt;
  }

  bool reads_packed(const KernelRequest& request, size_t input, const Packing& offered) const override {
    if (input == kTable) return looks_up_packed(request, offered);
    std::optional<Packing> order = order_of_weights(request, input);
    if (order && offered.is_encoded()) {
      order = in_encoded_panels(*order);
      order->parts = offered.parts;
    }
    return order == offered;
  }

  bool runs_tiles() const override { return true; }

  // Assumed for a small GPU, and not measured. A launch costs much, so large tiles win.
  Costs costs() const override {
    return {.flops_per_nanosecond = 500,
            .moved_bytes_per_nanosecond = 50,
            .halo_bytes_per_nanosecond = 50,
            .reread_bytes_per_nanosecond = 50,
            .call_nanoseconds = 10'000,
            .threaded_call_nanoseconds = 10'000};
  }
  double share_of_flops(const KernelRequest&) const override { return 1; }

 private:
  const Abilities& cpu_;
};

}  // namespace

std::unique_ptr<Kernel> find_kernel(Queue& queue, const KernelRequest& request) {
  if (std::ranges::any_of(request.outputs, is_too_large)) return nullptr;
  if (std::unique_ptr<Kernel> copy = make_copy_kernel(queue, request)) return copy;
  if (!has_suitable_types(request)) return nullptr;
  for (const auto make : kMakers) {
    if (std::unique_ptr<Kernel> kernel = make(queue, request)) return kernel;
  }
  return nullptr;
}

const Abilities& device_abilities(const Abilities& cpu) {
  static const DeviceAbilities kAbilities(cpu);
  return kAbilities;
}

}  // namespace inlay::opencl

#include "kernel_check.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <numeric>
#include <random>

#include "inlay/core/accelerator.h"
#include "inlay/core/builtin_operator.h"
#include "inlay/core/device.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/inference.h"
#include "inlay/core/load_weight.h"
#include "inlay/cpu/backend.h"
#include "inlay/opr/io.h"
#include "support/opencl.h"

namespace inlay::test {
namespace {

enum class Order { kRowMajor, kChannelsLast, kColumnMajor, kBackwardsWithGaps };

struct Way {
  Order first_input;
  Order other_inputs;
  Order outputs;
  bool has_constant_weights;
  bool overwrites;
  int threads;
};

using enum Order;
constexpr Way kWays[] = {
    {kRowMajor, kRowMajor, kRowMajor, false, false, 1},
    {kRowMajor, kRowMajor, kRowMajor, true, true, 2},
    {kChannelsLast, kChannelsLast, kChannelsLast, true, false, 1},
    {kChannelsLast, kChannelsLast, kChannelsLast, false, true, 3},
    {kRowMajor, kColumnMajor, kChannelsLast, true, false, 2},
    {kBackwardsWithGaps, kBackwardsWithGaps, kColumnMajor, false, false, 2},
    {kColumnMajor, kRowMajor, kBackwardsWithGaps, true, true, 1},
};

// As a float it is NaN, so reading one shows too.
constexpr int kGuardByte = 0xFF;

TensorShape to_shape(const Index& shape) { return evaluate_shape(Dims(shape.begin(), shape.end())); }

// A tensor that is aligned only to its elements, amid guard bytes. Without `guard_after`, a sanitizer sees
// any read past its end.
DeviceTensorND lay_out(const TensorShape& shape, DType dtype, Order order, size_t guard_after) {
  std::vector<size_t> fastest_first(shape.ndim);
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (order == kColumnMajor) std::ranges::reverse(fastest_first);
  if (order == kChannelsLast && shape.ndim > 2)
    std::rotate(fastest_first.begin(), fastest_first.end() - 2, fastest_first.end() - 1);
  TensorLayout layout(shape, dtype);
  ptrdiff_t stride = order == kBackwardsWithGaps ? -2 : 1;
  for (const size_t axis : fastest_first) {
    layout.stride[axis] = stride;
    stride *= shape.extent(axis) + (order == kBackwardsWithGaps ? 1 : 0);
  }
  const auto guard_before = static_cast<ptrdiff_t>(17 * dtype.size());
  const CompNode host = CompNode::default_cpu();
  const TensorStorage storage =
      TensorStorage::allocate(host, guard_before + layout.span().dist_byte() + guard_after);
  std::memset(storage.data.get(), kGuardByte, storage.size);
  return DeviceTensorND(host).reset(storage, layout, guard_before - layout.span().low_byte);
}

// The output's elements, after which all its storage must look like guard bytes.
HostTensorND take_result(const DeviceTensorND& output) {
  HostTensorND result({}, output.shape(), output.dtype());
  copy_elements(result, output);
  const TensorStorage& storage = output.storage();
  std::vector<std::byte> guards(storage.size, std::byte{kGuardByte});
  copy_elements(output, HostTensorND::borrow(guards.data(), {output.shape(), output.dtype()}));
  EXPECT_EQ(std::memcmp(storage.data.get(), guards.data(), storage.size), 0) << "a guard byte was written";
  return result;
}

// Runs the kernel on copies of the tensors' storages, and copies the outputs' back.
void run_on_device(const Kernel& kernel, const KernelContext& context, CompNode comp_node) {
  Accelerator& device = *Accelerator::of(comp_node);
  std::map<const std::byte*, TensorStorage> copies;
  std::deque<DeviceTensorND> tensors;
  const auto twin_of = [&](const DeviceTensorND* tensor) {
    if (!tensor->in_host_memory()) return &tensors.emplace_back(*tensor);
    const TensorStorage& storage = tensor->storage();
    TensorStorage& copy = copies[storage.data.get()];
    if (copy.size < storage.size) {
      copy = TensorStorage::allocate(comp_node, storage.size);
      device.copy_to_device(copy.data.get(), storage.data.get(), storage.size);
    }
    return &tensors.emplace_back(comp_node).reset(copy, tensor->layout(),
                                                  tensor->raw_ptr() - storage.data.get());
  };
  std::vector<const DeviceTensorND*> inputs;
  std::vector<DeviceTensorND*> outputs;
  std::ranges::transform(context.inputs, std::back_inserter(inputs), twin_of);
  std::ranges::transform(context.outputs, std::back_inserter(outputs), twin_of);
  KernelContext call{inputs, outputs, {}, context.dims, comp_node, context.piece};
  kernel.run(call);
  const std::function<void()> check = device.take_check();
  device.finish();
  if (check) check();
  for (const DeviceTensorND* output : context.outputs) {
    std::byte* const first = output->storage().data.get();
    device.copy_to_host(first, copies.at(first).data.get(), output->storage().size);
  }
}

/// Empty if `device` is valid and has no kernel.
Tensors run_one_way(const KernelCase& test, const Way& way, CompNode device = {}) {
  constexpr size_t kGuardBytes = 256;
  VarTypes types;
  for (const HostTensorND& input : test.inputs) types.push_back({input.dtype(), to_dims(input.shape())});
  for (size_t i = 0; i < types.size(); ++i) {
    if ((way.has_constant_weights && test.weights == i) || test.op->input_use(i) == InputUse::kHostValue) {
      types[i] = type_of_constant(std::make_shared<const Constant>(test.inputs[i]));
    }
  }
  if (test.encoded_weights) types[test.weights.value()] = type_of_constant(test.encoded_weights);
  const VarTypes output_types = test.output_shape
                                    ? VarTypes{{dtype::Float32(), to_dims(to_shape(*test.output_shape))}}
                                    : infer_outputs(*test.op, types, "").outputs;
  KernelRequest request{test.op, types, output_types, way.threads};
  // A device's kernel gets its weights packed already.
  std::optional<Packing> packing;
  std::vector<const Packing*> packings(types.size());
  if (device.valid() && test.weights && types[*test.weights].constant)
    packing = abilities_of(device, cpu::backend()).packing(request, *test.weights);
  if (packing) {
    packings[test.weights.value()] = &*packing;
    request.packings = packings;
  }
  const std::unique_ptr<Kernel> kernel = device.valid() ? device.device().make_kernel(request, cpu::backend())
                                                        : cpu::backend().make_kernel(request);
  if (!kernel && device.valid()) return {};
  std::vector<std::byte> scratch(static_cast<size_t>(kernel->workspace_bytes().value()),
                                 std::byte{kGuardByte});
  EXPECT_EQ(!scratch.empty(), test.takes_scratch && !device.valid());
  WeightCache cache;
  kernel->prepare(cache);

  std::vector<DeviceTensorND> outputs;
  for (const VarType& type : output_types)
    outputs.push_back(lay_out(evaluate_shape(type.shape), type.dtype, way.outputs, kGuardBytes));
  std::vector<DeviceTensorND> inputs(types.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (kernel->packs(i)) continue;
    if (PieceReader reader; packings[i]) {
      inputs[i] = *load_weight(types[i].constant, packings[i], device, cache, reader);
      continue;
    }
    const HostTensorND& value = test.inputs[i];
    inputs[i] = way.overwrites && test.overwritten == i
                    ? outputs[0]
                    : lay_out(value.shape(), value.dtype(), i == 0 ? way.first_input : way.other_inputs, 0);
    copy_elements(inputs[i], value);
  }
  std::vector<DeviceTensorND*> arguments;
  for (DeviceTensorND& input : inputs) arguments.push_back(&input);
  for (DeviceTensorND& output : outputs) arguments.push_back(&output);
  const std::span<DeviceTensorND* const> all(arguments);
  const DimValues no_symbols;
  KernelContext context{all.first(inputs.size()),
                        all.subspan(inputs.size()),
                        scratch,
                        no_symbols,
                        CompNode::default_cpu(),
                        test.piece};
  if (!outputs[0].empty()) device.valid() ? run_on_device(*kernel, context, device) : kernel->run(context);

  Tensors results;
  for (const DeviceTensorND& output : outputs) results.push_back(take_result(output));
  return results;
}

bool have_same_bits(const HostTensorND& a, const HostTensorND& b) {
  return a.empty() || std::memcmp(a.raw_ptr(), b.raw_ptr(), a.layout().span().dist_byte()) == 0;
}

// The index of the first value that is too far off, or the count.
size_t first_mismatch(const std::vector<double>& actual, const std::vector<double>& expected, double absolute,
                      double relative) {
  const auto is_close = [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= absolute + relative * std::abs(b);
  };
  return static_cast<size_t>(std::ranges::mismatch(actual, expected, is_close).in1 - actual.begin());
}

}  // namespace

HostTensorND noise(const Index& shape, uint32_t seed, DType dtype) {
  HostTensorND tensor({}, to_shape(shape), dtype);
  std::minstd_rand random(seed * 7919 + 13);
  for (size_t i = 0, count = tensor.shape().total_nr_elems(); i < count; ++i) {
    std::byte* const element = tensor.raw_ptr() + i * dtype.size();
    if (dtype.is_float()) {
      store_real(element, dtype, static_cast<double>(random() % 1'000'000) / 500'000 - 1);
    } else {
      store_integer(element, dtype, dtype == dtype::Bool() ? random() % 2 : random() % 200 - 100);
    }
  }
  return tensor;
}

HostTensorND from_reals(const Index& shape, const std::vector<double>& values, DType dtype) {
  return make_real_tensor(values, to_shape(shape), dtype);
}

std::vector<double> to_reals(const HostTensorND& tensor) {
  std::vector<double> values(tensor.shape().total_nr_elems());
  const DType dtype = tensor.dtype();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = load_real(tensor.raw_ptr() + i * dtype.size(), dtype);
  return values;
}

Index shape_of(const HostTensorND& tensor) {
  const std::span<const size_t> extents = tensor.shape().extents();
  return {extents.begin(), extents.end()};
}

void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.size());
  for (size_t left = to_shape(shape).total_nr_elems(); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

size_t flatten(const Index& index, const Index& shape) {
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    place = place * shape[axis] + index[index.size() - shape.size() + axis] % shape[axis];
  }
  return static_cast<size_t>(place);
}

OperatorPtr operator_of(const Tensors& inputs, const std::function<SymbolVar(const SymbolVarArray&)>& build) {
  Graph graph;
  SymbolVarArray vars;
  for (const HostTensorND& input : inputs)
    vars.push_back(opr::Input::make(graph, input.dtype(), to_dims(input.shape())));
  return build(vars).node()->owner_opr()->op();
}

std::vector<Tensors> run_every_way(const KernelCase& kernel) {
  std::vector<Tensors> results;
  // The last stands for the fallback, which has no vectors.
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE4, HWY_NEON, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & target) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target | HWY_STATIC_TARGET);
    results.push_back(run_one_way(kernel, kWays[0]));
    const auto expect_same_bits = [&](size_t first_way) {
      for (size_t way = first_way; way < std::size(kWays); ++way) {
        EXPECT_TRUE(std::ranges::equal(run_one_way(kernel, kWays[way]), results.back(), have_same_bits))
            << "way " << way;
      }
    };
    expect_same_bits(1);
    if (kernel.takes_dot_products && target != HWY_SSE4 && target != HWY_STATIC_TARGET) {
      SCOPED_TRACE("without dot instructions");
      cpu::allow_dot_instructions(false);
      expect_same_bits(0);
      cpu::allow_dot_instructions(true);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
  const CompNode device = kernel.is_cpu_only ? CompNode() : named_opencl();
  const Tensors on_device = device.valid() ? run_one_way(kernel, kWays[0], device) : Tensors();
  if (on_device.empty()) return results;
  for (size_t way = 1; way < std::size(kWays); ++way) {
    EXPECT_TRUE(std::ranges::equal(run_one_way(kernel, kWays[way], device), on_device, have_same_bits))
        << "way " << way << " on " << device.to_string();
  }
  results.push_back(on_device);
  return results;
}

void expect_output(const KernelCase& kernel, const HostTensorND& expected, double absolute, double relative) {
  const std::vector<double> wanted = to_reals(expected);
  for (const Tensors& outputs : run_every_way(kernel)) {
    ASSERT_EQ(outputs[0].shape().to_string(), expected.shape().to_string());
    ASSERT_STREQ(outputs[0].dtype().name(), expected.dtype().name());
    if (!expected.dtype().is_float() && have_same_bits(outputs[0], expected)) continue;
    const std::vector<double> actual = to_reals(outputs[0]);
    const size_t wrong = first_mismatch(actual, wanted, absolute, relative);
    ASSERT_EQ(wrong, wanted.size()) << actual[wrong] << " is not " << wanted[wrong];
    ASSERT_TRUE(expected.dtype().is_float()) << "integers differ beyond the precision of a double";
  }
}

}  // namespace inlay::test

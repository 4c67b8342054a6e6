#pragma once

// Runs one kernel by itself, in every way that must not change its results.

#include <functional>
#include <optional>
#include <vector>

#include "inlay/core/kernel.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::test {

using Tensors = std::vector<HostTensorND>;
using Index = std::vector<int64_t>;

/// Floats in [-1, 1), or integers in [-100, 100) that wrap if unsigned. The same for the same arguments.
HostTensorND noise(const Index& shape, uint32_t seed, DType dtype = {});
HostTensorND from_reals(const Index& shape, const std::vector<double>& values, DType dtype = {});
std::vector<double> to_reals(const HostTensorND& tensor);

Index shape_of(const HostTensorND& tensor);
/// Calls `visit` with each index in row-major order.
void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit);
/// The place in row-major order of the element that `index` picks by broadcasting.
size_t flatten(const Index& index, const Index& shape);

/// The operator that `build` inserts last, given a var for each tensor.
OperatorPtr operator_of(const Tensors& inputs, const std::function<SymbolVar(const SymbolVarArray&)>& build);

struct KernelCase {
  OperatorPtr op;
  Tensors inputs;
  /// An input that is also tried as a constant.
  std::optional<size_t> weights;
  /// An input that is also overwritten.
  std::optional<size_t> overwritten;
  /// Of a single float32 output that cannot be inferred, as for a piece or under a prologue.
  std::optional<Index> output_shape;
  const Piece* piece = nullptr;
  /// If set, the constant that input `weights` always is.
  ConstantPtr encoded_weights;
  /// Whether it also runs as on a CPU without instructions for dot products.
  bool takes_dot_products = false;
  bool takes_scratch = false;
  /// For a case that checks what only the CPU's kernel promises.
  bool is_cpu_only = false;
};

/// The outputs on each vector target of this machine, and on the device that INLAY_OPENCL_DEVICE names. It
/// expects them to be the same bit for bit under other strides and thread counts, and expects the bytes
/// around and between their elements to stay as they were.
std::vector<Tensors> run_every_way(const KernelCase& kernel);

/// Expects output 0 to be off by at most `absolute + relative * |expected|` on every target.
void expect_output(const KernelCase& kernel, const HostTensorND& expected, double absolute,
                   double relative = 0);

}  // namespace inlay::test

#pragma once

// Kernel tests written with the operators' builders.

#include <functional>
#include <vector>

#include "cpu/math/kernel_check.h"
#include "support/tensors.h"

namespace inlay::test {

/// The outputs of the operator that makes `var`, whose inputs must be constants. The kernel goes through
/// `run_every_way`, in place too if it offers that, and the vector targets must agree but for rounding.
std::vector<HostTensorND> outputs_in_any_layout(SymbolVar var);
inline HostTensorND in_any_layout(SymbolVar var) { return outputs_in_any_layout(var).front(); }

/// A contiguous tensor whose elements are `value(index)`.
HostTensorND tabulate(const TensorShape& shape, DType dtype,
                      const std::function<double(const Index&)>& value);
double element(const TensorND& tensor, const Index& index);
/// 0, 1, 2, ... in row-major order, modulo 101 for narrow dtypes.
HostTensorND numbered(const TensorShape& shape, DType dtype = {});

/// The error that a few roundings in this dtype may add up to.
double tolerance_of(DType dtype);
/// Equal shapes and dtypes, and no element off by more than `tolerance * max(1, |expected|)`. NaN equals NaN.
testing::AssertionResult agrees(const HostTensorND& actual, const TensorND& expected, double tolerance = 0);

class KernelTest : public testing::Test {
 protected:
  SymbolVar constant(const HostTensorND& value) { return opr::ImmutableTensor::make(graph_, value); }
  template <class T = float>
  SymbolVar constant(const TensorShape& shape, const std::vector<T>& values) {
    return constant(tensor_of<T>(shape, values));
  }
  SymbolVar integers(const Dims& values) { return opr::integers(graph_, values); }

  Graph graph_;
};

}  // namespace inlay::test

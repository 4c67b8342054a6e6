#pragma once

#include <cmath>
#include <limits>

#include "inlay/core/elements.h"
#include "onnx/fixture.h"

namespace inlay::test {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// For tests of models with one node, all of whose operands are inputs.
class SingleNodeTest : public OnnxTest {
 protected:
  using Tensors = std::vector<HostTensorND>;
  using Reals = std::vector<double>;

  static HostTensorND typed(DType dtype, const TensorShape& shape, const Reals& values) {
    return make_real_tensor(values, shape, dtype);
  }
  static HostTensorND f16(const TensorShape& shape, const Reals& values) {
    return typed(dtype::Float16(), shape, values);
  }
  static HostTensorND f32(const TensorShape& shape, const Reals& values) {
    return typed(dtype::Float32(), shape, values);
  }
  static HostTensorND f64(const TensorShape& shape, const Reals& values) {
    return typed(dtype::Float64(), shape, values);
  }
  static HostTensorND i32(const TensorShape& shape, const Reals& values) {
    return typed(dtype::Int32(), shape, values);
  }
  static HostTensorND bools(const TensorShape& shape, const Reals& values) {
    return typed(dtype::Bool(), shape, values);
  }
  static HostTensorND i64(const TensorShape& shape, const std::vector<int64_t>& values) {
    return make_integer_tensor(values, shape, dtype::Int64());
  }
  static HostTensorND ones(const TensorShape& shape) { return f32(shape, Reals(shape.total_nr_elems(), 1)); }

  HostTensorND run_node(const std::string& op, int opset, const Tensors& inputs,
                        const std::string& attributes = "") {
    std::string graph = graph_output("y");
    Strings names;
    for (const HostTensorND& input : inputs) {
      names.push_back("x" + std::to_string(names.size()));
      Strings shape;
      for (size_t axis = 0; axis < input.shape().ndim; ++axis)
        shape.push_back(std::to_string(input.shape(axis)));
      graph += graph_input(names.back(), shape, type_code(input.dtype()));
    }
    return load(graph + node(op, names, {"y"}, attributes), opset).run(inputs).at(0);
  }

  /// Floats may differ by float16's rounding; integers and infinities not at all.
  static testing::AssertionResult is(const HostTensorND& actual, const HostTensorND& expected) {
    const double relative = expected.dtype() == dtype::Float16() ? 1e-3 : 1e-6;
    const onnx::Comparison result =
        onnx::compare(actual, expected, {.of_largest = 0, .relative = relative, .absolute = 0});
    return result.matches ? testing::AssertionSuccess() : testing::AssertionFailure() << result.mismatch;
  }

 private:
  static int type_code(DType dtype) {
    if (dtype == dtype::Float16()) return kFloat16;
    if (dtype == dtype::BFloat16()) return kBFloat16;
    if (dtype == dtype::Float64()) return kDouble;
    if (dtype == dtype::Int32()) return kInt32;
    if (dtype == dtype::Int64()) return kInt64;
    if (dtype == dtype::Uint32()) return kUint32;
    return dtype == dtype::Bool() ? kBool : kFloat;
  }
};

}  // namespace inlay::test

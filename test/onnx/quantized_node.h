#pragma once

#include <vector>

#include "onnx/fixture.h"

namespace inlay::test {

using Reals = std::vector<double>;

/// A tensor of any of ONNX's types. The default one is an input that is left out.
struct Operand {
  int type = 0;
  std::vector<size_t> shape;
  Reals values;

  /// Integers of less than 8 bits have a byte each.
  HostTensorND tensor() const;
  /// The fields of a TensorProto with raw data.
  std::string fields() const;
};

/// Whole numbers in [least, most], times `unit`. The first two are the extremes.
Operand random_operand(int type, const std::vector<size_t>& shape, int least, int most, double unit = 1);
/// Each row of `row` integers starts in a new byte, low bits first.
Reals packed_rows(const Reals& values, size_t row, int bits);
/// `x` rounded to the nearest even, plus `zero`, within [least, most].
double saturated(double x, double zero, double least, double most);

inline const std::string kMicrosoft = "domain: 'com.microsoft' ";

/// For tests of one node with the name "tested" and the output "y".
class QuantizedNodeTest : public OnnxTest {
 protected:
  using Operands = std::vector<Operand>;

  static constexpr int kOpset = 25;

  /// The operands before `first_constant` are inputs, and the others initializers.
  static std::string graph_of(const std::string& op, const Operands& operands, const std::string& fields,
                              size_t first_constant);

  /// Runs the node with no, all but one and all of its operands as constants. Floats may be off by
  /// `of_largest` times the largest one.
  void expect_result(const std::string& op, const Operands& operands, const std::string& fields,
                     const Operand& expected, double of_largest = 0);

  template <class E = InvalidArgument>
  void expect_node_refused(const std::string& op, const Operands& operands, const std::string& fields,
                           Strings parts) {
    parts.insert(parts.end(), {"node 'tested'", op});
    expect_refused<E>(graph_of(op, operands, fields, 1), parts, kOpset);
  }

  /// With operand `index` in the shape `wrong`, the error must give that shape and `expected`.
  void expect_shape_refused(const std::string& op, Operands operands, const std::string& fields, size_t index,
                            const std::vector<size_t>& wrong, const std::string& expected);
};

}  // namespace inlay::test

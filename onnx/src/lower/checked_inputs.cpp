#include "lower/checked_inputs.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"

namespace inlay::onnx {
namespace {

bool may_be_equal(const Dim& a, const Dim& b) { return !a.is_constant() || !b.is_constant() || a == b; }

}  // namespace

void expect_shape(SymbolVar var, std::string_view what, const std::vector<Dims>& shapes) {
  const Dims& given = var.type().shape;
  std::string expected;
  for (auto shape = shapes.begin(); shape != shapes.end(); ++shape) {
    if (std::ranges::equal(given, *shape, may_be_equal)) return;
    if (std::find(shapes.begin(), shape, *shape) == shape)
      expected += (expected.empty() ? "" : " or ") + to_string(*shape);
  }
  fail("its {} has the shape {}, where {} is expected", what, to_string(given), expected);
}

SymbolVar shape_checked(NodeView& node, SymbolVar var, std::string_view what,
                        const std::vector<Dims>& shapes) {
  expect_shape(var, what, shapes);
  const Dims& expected = *std::ranges::find(shapes, var.rank(), &Dims::size);
  if (expected == var.type().shape || any_unknown(expected)) return var;
  return opr::make_var<opr::ExpectShapeOp>({var, opr::integers(var.graph(), expected)}, node.config(),
                                           fmt::format("its {}", what));
}

SymbolVar input_of_rank(NodeView& node, size_t index, std::string_view what, size_t rank) {
  const SymbolVar input = node.input(index);
  if (input.rank() != rank) fail("its {} must have rank {}, but is {}", what, rank, input.type().to_string());
  return input;
}

SymbolVar integer_input(NodeView& node, size_t index, std::string_view what) {
  const SymbolVar input = node.input(index);
  if (!input.dtype().is_integer()) fail("its {} must hold integers, not {}", what, input.dtype().name());
  return input;
}

SymbolVar float_input(NodeView& node, size_t index, std::string_view what) {
  const SymbolVar real = node.input(index);
  if (!is_computed_in_float32(real.dtype()))
    fail("its {} must be float32, float16 or bfloat16, not {}", what, real.dtype().name());
  return real;
}

SymbolVar feature_vector(NodeView& node, size_t index, std::string_view what, SymbolVar x) {
  if (!node.has_input(index)) return {};
  if (x.rank() == 0) fail("its input must have an axis for the {}", what);
  expect_shape(node.input(index), what, {{x.type().shape.back()}});
  return node.input(index);
}

int64_t require_count(NodeView& node, std::string_view attribute) {
  const int count = node.require<int>(attribute);
  if (count < 1) NodeView::reject(attribute, fmt::format("must be 1 at least, not {}", count));
  return count;
}

void refuse_input(const NodeView& node, size_t index, std::string_view what) {
  if (node.has_input(index)) fail<Unsupported>("{}", what);
}

}  // namespace inlay::onnx

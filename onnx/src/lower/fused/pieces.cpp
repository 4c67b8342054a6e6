#include "lower/fused/pieces.h"

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"
#include "lower/quantized/operands.h"

namespace inlay::onnx {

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

SymbolVar extent_of(SymbolVar x, int axis) { return opr::GetVarShape::make(x, axis); }

SymbolVar count_up(SymbolVar count) {
  return opr::range(opr::integers(count.graph(), {0}), count, opr::integers(count.graph(), {1}));
}

SymbolVar part_of(SymbolVar x, int axis, SymbolVar begin, SymbolVar end) {
  return opr::slice(x, begin, end, opr::integers(x.graph(), {axis}));
}

SymbolVar zeros_like(SymbolVar like, const SymbolVarArray& shape) {
  return opr::constant_of_shape(opr::Concat::make(shape, 0), like.make_scalar_dt(0));
}

SymbolVar without_wrapping(SymbolVar indices, SymbolVar table) {
  // Less the table's length, a negative index lies before the first row.
  const SymbolVar wide = opr::TypeCvt::make(indices, dtype::Int64());
  const SymbolVar is_negative = opr::Elemwise::make({wide, wide.make_scalar_dt(0)}, opr::Elemwise::Mode::LT);
  return opr::where(is_negative, wide - extent_of(table, 0), wide);
}

SymbolVar at_full_precision(SymbolVar x) { return is_half(x.dtype()) ? as_float32(x) : x; }

SymbolVar plus_optional(SymbolVar x, SymbolVar addend) { return addend.node() ? x + addend : x; }

}  // namespace inlay::onnx

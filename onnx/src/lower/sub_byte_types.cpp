#include "lower/sub_byte_types.h"

#include <set>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"

namespace inlay::onnx {
namespace {

using opr::Elemwise;
using opr::TypeCvt;

int value_count(CodeType type) { return 1 << bits_of(type); }
int lowest(CodeType type) { return is_unsigned(type) ? 0 : -value_count(type) / 2; }

bool only_moves_elements(const OperatorId& op) {
  static const std::set<std::string_view> kOperators = {
      "Compress", "Concat",   "DepthToSpace", "Expand",  "Flatten",   "Gather",       "GatherElements",
      "GatherND", "Identity", "Pad",          "Reshape", "Slice",     "SpaceToDepth", "Split",
      "Squeeze",  "Tile",     "Transpose",    "Trilu",   "Unsqueeze", "Where"};
  return kOperators.contains(op.type);
}

}  // namespace

SymbolVar wrapped_to(SymbolVar x, ElementType type) {
  if (x.dtype().is_float()) x = Elemwise::make({x}, Elemwise::Mode::ROUND);
  const SymbolVar above_lowest = TypeCvt::make(x, dtype::Int32()) - lowest(type.sub_byte);
  const SymbolVar mask = above_lowest.make_scalar_dt(value_count(type.sub_byte) - 1);
  return TypeCvt::make(Elemwise::make({above_lowest, mask}, Elemwise::Mode::AND) + lowest(type.sub_byte),
                       type.dtype);
}

SymbolVar saturated_to(SymbolVar x, ElementType type) {
  if (!type.is_sub_byte()) return x;
  return opr::clip(x, lowest(type.sub_byte), lowest(type.sub_byte) + value_count(type.sub_byte) - 1);
}

void pass_on_sub_byte_type(const OperatorId& op, NodeView& node, Results& results) {
  if (op.type == "Shape" || op.type == "Size") node.input_type(0);
  if (!only_moves_elements(op) || !is_8_bit_integer(results.vars[0].dtype())) return;
  const ElementType type = node.input_type(op.type == "Where" ? 1 : 0);
  // Indices, axes and extents are wider, so every input of 8 bits is data.
  for (size_t i = 1; i < node.input_count(); ++i) {
    if (!node.has_input(i) || !is_8_bit_integer(node.input_type(i).dtype)) continue;
    if (const ElementType other = node.input_type(i);
        other != type && (type.is_sub_byte() || other.is_sub_byte()))
      fail("its inputs must have one type, not {} and {}", type.name(), other.name());
  }
  results.sub_byte = type.sub_byte;
}

}  // namespace inlay::onnx

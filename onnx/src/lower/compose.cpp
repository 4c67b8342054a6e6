#include "lower/compose.h"

#include <numeric>

#include "inlay/core/elements.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {

SymbolVar scalar(Graph& graph, Scalar value, DType dtype) {
  return opr::ImmutableTensor::make(graph, value.to_tensor(dtype));
}

SymbolVar constants(SymbolVar beside, const Dims& values) { return opr::integers(beside.graph(), values); }

SymbolVar zeros_like(SymbolVar like, const SymbolVarArray& shape) {
  return opr::constant_of_shape(opr::Concat::make(shape, 0), like.make_scalar_dt(0));
}

SymbolVar as_float32(SymbolVar x) { return opr::TypeCvt::make(x, dtype::Float32()); }

SymbolVar as_int64(SymbolVar x) { return opr::TypeCvt::make(x, dtype::Int64()); }

SymbolVar at_full_precision(SymbolVar x) { return is_half(x.dtype()) ? as_float32(x) : x; }

SymbolVar plus_optional(SymbolVar x, SymbolVar addend) { return addend.node() ? x + addend : x; }

SymbolVar extent_of(SymbolVar x, int axis) { return opr::GetVarShape::make(x, axis); }

SymbolVar count_up(SymbolVar count) {
  return opr::range(opr::integers(count.graph(), {0}), count, opr::integers(count.graph(), {1}));
}

SymbolVar part_of(SymbolVar x, int axis, SymbolVar begin, SymbolVar end) {
  return opr::slice(x, begin, end, opr::integers(x.graph(), {axis}));
}

SymbolVar with_axis_moved(SymbolVar x, size_t from, size_t to) {
  if (from == to) return x;
  std::vector<int> pattern(x.rank());
  std::iota(pattern.begin(), pattern.end(), 0);
  pattern.erase(pattern.begin() + static_cast<ptrdiff_t>(from));
  pattern.insert(pattern.begin() + static_cast<ptrdiff_t>(to), static_cast<int>(from));
  return opr::Dimshuffle::make(x, pattern);
}

SymbolVar without_wrapping(SymbolVar indices, SymbolVar table) {
  // Less the table's length, a negative index lies before the first row.
  const SymbolVar wide = as_int64(indices);
  const SymbolVar is_negative = opr::Elemwise::make({wide, wide.make_scalar_dt(0)}, opr::Elemwise::Mode::LT);
  return opr::where(is_negative, wide - extent_of(table, 0), wide);
}

SymbolVar join(const SymbolVarArray& vectors) { return opr::Concat::make(vectors, 0); }

SymbolVar entries(SymbolVar vector, SymbolVar begin, SymbolVar end) {
  return part_of(vector, 0, begin, end.node() ? end : constants(vector, {INT64_MAX}));
}

SymbolVar running_sums(SymbolVar vector) {
  return join({constants(vector, {0}), opr::Cumsum::make(vector, constants(vector, {0}), {})});
}

SymbolVar product_of(SymbolVar vector, size_t begin, size_t end) {
  SymbolVar product = constants(vector, {1});
  for (size_t i = begin; i < end; ++i) product = product * opr::gather(vector, constants(vector, {i}), 0);
  return product;
}

}  // namespace inlay::onnx

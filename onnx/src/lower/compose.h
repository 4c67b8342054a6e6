#pragma once

// Small formulas that several lowerings are made of. Extents and positions are vars, since their values may
// be known only in a run.

#include "inlay/opr/symbol_var.h"

namespace inlay::onnx {

/// A constant of rank 0.
SymbolVar scalar(Graph& graph, Scalar value, DType dtype);
/// A constant int64 vector, in the graph of `beside`.
SymbolVar constants(SymbolVar beside, const Dims& values);
/// Zeros of the dtype of `like`, in the shape that the joined integer vectors give.
SymbolVar zeros_like(SymbolVar like, const SymbolVarArray& shape);

SymbolVar as_float32(SymbolVar x);
SymbolVar as_int64(SymbolVar x);
/// Float16 and bfloat16 as float32, and any other dtype as it is.
SymbolVar at_full_precision(SymbolVar x);
/// `x + addend`, or `x` if `addend` is an empty handle.
SymbolVar plus_optional(SymbolVar x, SymbolVar addend);

/// One extent, as an int64 vector of one.
SymbolVar extent_of(SymbolVar x, int axis);
/// `0, ..., count - 1` as int64.
SymbolVar count_up(SymbolVar count);
/// [begin, end) of one axis, as a view.
SymbolVar part_of(SymbolVar x, int axis, SymbolVar begin, SymbolVar end);
/// A view in which the axis `from` has become the axis `to`. The others keep their order.
SymbolVar with_axis_moved(SymbolVar x, size_t from, size_t to);
/// Indices into the rows of `table`, changed so that a gather refuses the negative ones, which it would
/// otherwise count from the end.
SymbolVar without_wrapping(SymbolVar indices, SymbolVar table);

// On vectors:

SymbolVar join(const SymbolVarArray& vectors);
/// [begin, end), where an empty handle for `end` stands for the vector's end.
SymbolVar entries(SymbolVar vector, SymbolVar begin, SymbolVar end = {});
/// 0, the first entry, the sum of the first two, and so on up to the sum of all.
SymbolVar running_sums(SymbolVar vector);
/// The product of the entries [begin, end) of an int64 vector, as a vector of one.
SymbolVar product_of(SymbolVar vector, size_t begin, size_t end);

}  // namespace inlay::onnx

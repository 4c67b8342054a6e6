#pragma once

// Pieces for operators that are made of others. Extents are taken as vars, never read while building,
// because an input's shape may change afterwards. The caller's config goes to the main operator.

#include <optional>
#include <string_view>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// One extent, as an int64 vector of one.
SymbolVar extent(SymbolVar input, int axis);
/// A constant int64 vector of one, in the graph of `beside`.
SymbolVar integer(SymbolVar beside, int64_t value);
/// The constant vector `first, ..., last - 1`.
SymbolVar axis_list(SymbolVar beside, size_t first, size_t last);
/// Reshapes to the joined integer vectors.
SymbolVar reshape_to(SymbolVar input, const SymbolVarArray& pieces, const OperatorNodeConfig& config = {});
/// A var of one element, at rank 0.
SymbolVar as_scalar(SymbolVar input);
/// [begin, end) of one axis, as a view.
SymbolVar interval(SymbolVar input, int axis, SymbolVar begin, SymbolVar end, int64_t step = 1);

/// A vector with `count` axes of extent 1 after it, so that it broadcasts along an earlier axis.
SymbolVar with_trailing_axes(SymbolVar vector, size_t count);
/// `0, ..., count - 1` as int64, with trailing axes.
SymbolVar positions(SymbolVar count, size_t trailing_axes = 0);

SymbolVar equal(SymbolVar a, SymbolVar b);
SymbolVar less(SymbolVar a, SymbolVar b);
SymbolVar is_at_most(SymbolVar a, SymbolVar b);

/// The float dtype in which to compute on `dtype` without needless rounding or overflow.
DType working_dtype(DType dtype);
/// Float16 and bfloat16 as float32, and any other dtype as it is. A chain that starts here and ends in
/// `narrowed` takes its attributes at full precision, and rounds once.
SymbolVar widened(SymbolVar x);
/// `result` in the dtype of `original`, if that is one of those two.
SymbolVar narrowed(SymbolVar result, SymbolVar original);

/// `normalize_axis`, with the operator and the input in the error.
size_t axis_of(std::string_view op, SymbolVar input, int64_t axis);
/// Each throws, naming the operator, the operand and its type.
void expect_rank(std::string_view op, std::string_view operand, SymbolVar input, size_t least, size_t most);
void expect_float(std::string_view op, SymbolVar input);

// For `infer`:

void expect_float(const VarType& input);
void expect_number(const VarType& input);
/// 1 or 0. An empty result reads nothing, and so asks nothing of the input's extents.
Dim has_elements(const Dims& shape);
/// The elements of a float scalar or vector, if they are known yet.
std::optional<std::vector<double>> real_operand(const VarType& operand, std::string_view what);

}  // namespace inlay::opr

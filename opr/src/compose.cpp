#include "compose.h"

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"

namespace inlay::opr {

SymbolVar extent(SymbolVar input, int axis) { return GetVarShape::make(input, axis); }

SymbolVar integer(SymbolVar beside, int64_t value) { return integers(beside.graph(), {value}); }

SymbolVar axis_list(SymbolVar beside, size_t first, size_t last) {
  Dims axes;
  for (size_t axis = first; axis < last; ++axis) axes.emplace_back(axis);
  return integers(beside.graph(), axes);
}

SymbolVar reshape_to(SymbolVar input, const SymbolVarArray& pieces, const OperatorNodeConfig& config) {
  return Reshape::make(input, pieces.empty() ? integers(input.graph(), {}) : Concat::make(pieces, 0), {},
                       config);
}

SymbolVar as_scalar(SymbolVar input) { return input.rank() == 0 ? input : reshape_to(input, {}); }

SymbolVar interval(SymbolVar input, int axis, SymbolVar begin, SymbolVar end, int64_t step) {
  return slice(input, begin, end, integer(input, axis), integer(input, step));
}

SymbolVar with_trailing_axes(SymbolVar vector, size_t count) {
  if (count == 0) return vector;
  std::vector<int> pattern(count + 1, -1);
  pattern[0] = 0;
  return Dimshuffle::make(vector, pattern);
}

SymbolVar positions(SymbolVar count, size_t trailing_axes) {
  return with_trailing_axes(range(integer(count, 0), count, integer(count, 1)), trailing_axes);
}

SymbolVar equal(SymbolVar a, SymbolVar b) { return Elemwise::make({a, b}, Elemwise::Mode::EQ); }
SymbolVar less(SymbolVar a, SymbolVar b) { return Elemwise::make({a, b}, Elemwise::Mode::LT); }
SymbolVar is_at_most(SymbolVar a, SymbolVar b) { return Elemwise::make({a, b}, Elemwise::Mode::LEQ); }

DType working_dtype(DType dtype) {
  return dtype.is_float() && dtype.size() <= 4 ? DTypeEnum::Float32 : DTypeEnum::Float64;
}

SymbolVar widened(SymbolVar x) { return is_half(x.dtype()) ? TypeCvt::make(x, dtype::Float32()) : x; }

SymbolVar narrowed(SymbolVar result, SymbolVar original) {
  return is_half(original.dtype()) ? TypeCvt::make(result, original.dtype()) : result;
}

size_t axis_of(std::string_view op, SymbolVar input, int64_t axis) {
  const auto rank = static_cast<int64_t>(input.rank());
  if (axis < -rank || axis >= rank) fail("{} of {}: there is no axis {}", op, input.type().to_string(), axis);
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

void expect_rank(std::string_view op, std::string_view operand, SymbolVar input, size_t least, size_t most) {
  if (input.rank() >= least && input.rank() <= most) return;
  fail("{}: {} must have rank {}{}, but is {}", op, operand, least,
       least == most ? "" : fmt::format(" to {}", most), input.type().to_string());
}

void expect_float(std::string_view op, SymbolVar input) {
  if (!input.dtype().is_float()) fail("{} of {}: it takes floats", op, input.type().to_string());
}

void expect_float(const VarType& input) {
  if (!input.dtype.is_float()) fail("it takes floats, not {}", input.dtype.name());
}

void expect_number(const VarType& input) {
  if (input.dtype == dtype::Bool()) fail("it takes numbers, not bools");
}

Dim has_elements(const Dims& shape) {
  Dim least = 1;
  for (const Dim& extent : shape) least = inlay::min(least, inlay::max(extent, 0));
  return least;
}

std::optional<std::vector<double>> real_operand(const VarType& operand, std::string_view what) {
  if (!operand.dtype.is_float() || operand.rank() > 1) {
    fail("{} must be a float scalar or vector, not {}", what, operand.to_string());
  }
  if (!operand.constant) return std::nullopt;
  const HostTensorND data = operand.constant->load();
  std::vector<double> values(data.shape().total_nr_elems());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = load_real(data.raw_ptr() + i * operand.dtype.size(), operand.dtype);
  }
  return values;
}

}  // namespace inlay::opr

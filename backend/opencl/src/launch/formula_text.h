#pragma once

#include <functional>
#include <string>

#include "inlay/opr/formula.h"

namespace inlay::opencl {

/// Whether OpenCL C without extensions can compute it, which rules out float64.
bool can_write(const opr::Formula& formula);

/// The statements of a function that returns the formula's result. They need formula.cl.
/// `read(number, dtype)` gives the expression of an input.
std::string write_formula(const opr::Formula& formula, const std::function<std::string(size_t, DType)>& read);

/// With all its bits, be it NaN.
std::string float_literal(float value);

}  // namespace inlay::opencl

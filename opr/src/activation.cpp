#include "inlay/opr/activation.h"

#include <cmath>
#include <limits>

#include "compose.h"
#include "inlay/opr/elemwise.h"

namespace inlay::opr {
namespace {

using Mode = Elemwise::Mode;

SymbolVar below_zero(SymbolVar x, SymbolVar replacement) {
  return where(less(x, x.make_scalar_dt(0)), replacement, x);
}

SymbolVar expm1(SymbolVar x) { return Elemwise::make({x}, Mode::EXPM1); }
SymbolVar sign(SymbolVar x) { return Elemwise::make({x}, Mode::SIGN); }
SymbolVar negative_part(SymbolVar x) { return min(x, x.make_scalar_dt(0)); }

// `slope` where `x` is negative, and a finite number elsewhere, so that its product with 0 is 0. An infinite
// or NaN slope is the quotient of 1, -1 or 0 by a divisor that is 0 for a negative `x` alone. The comparisons
// read the slope only, and fold with it.
SymbolVar slope_below_zero(SymbolVar x, SymbolVar slope) {
  const SymbolVar is_finite = less(abs(slope), slope.make_scalar_dt(std::numeric_limits<double>::infinity()));
  const SymbolVar direction = where(equal(slope, slope), sign(slope), slope.make_scalar_dt(0));
  const SymbolVar offset = where(is_finite, slope.make_scalar_dt(2), slope.make_scalar_dt(1));
  return where(is_finite, slope, direction) / (sign(x) + offset);
}

}  // namespace

// Floats take forms without a comparison where they can: a chain that holds only floats can be an epilogue.
// Those forms multiply the unused branch, which is 0, by `alpha`, and so need a finite `alpha`.

SymbolVar leaky_relu(SymbolVar x, float alpha) {
  expect_float("leaky_relu", x);
  const SymbolVar wide = widened(x);
  if (!std::isfinite(alpha)) return narrowed(below_zero(wide, wide * alpha), x);
  return narrowed(
      alpha > 0 && alpha <= 1 ? max(wide, wide * alpha) : relu(wide) + negative_part(wide) * alpha, x);
}

SymbolVar prelu(SymbolVar x, SymbolVar slope) {
  if (x.dtype() != dtype::Float32() || slope.dtype() != x.dtype()) return below_zero(x, x * slope);
  return relu(x) + negative_part(x) * slope_below_zero(x, slope);
}

SymbolVar elu(SymbolVar x, float alpha) {
  expect_float("elu", x);
  const SymbolVar wide = widened(x);
  const SymbolVar curve = expm1(negative_part(wide)) * alpha;
  return narrowed(std::isfinite(alpha) ? relu(wide) + curve : below_zero(wide, curve), x);
}

SymbolVar selu(SymbolVar x, float alpha, float gamma) { return narrowed(elu(widened(x), alpha) * gamma, x); }

SymbolVar celu(SymbolVar x, float alpha) {
  expect_float("celu", x);
  const SymbolVar wide = widened(x);
  return narrowed(relu(wide) + negative_part(expm1(wide / alpha) * alpha), x);
}

SymbolVar hard_sigmoid(SymbolVar x, float alpha, float beta) {
  return narrowed(clip(widened(x) * alpha + beta, 0, 1), x);
}

SymbolVar mish(SymbolVar x) {
  const SymbolVar wide = widened(x);
  return narrowed(wide * tanh(Elemwise::make({wide}, Mode::SOFTPLUS)), x);
}

SymbolVar softsign(SymbolVar x) {
  expect_float("softsign", x);
  const SymbolVar wide = widened(x);
  return narrowed(wide / (abs(wide) + 1), x);
}

SymbolVar swish(SymbolVar x, float alpha) {
  if (alpha == 1) return Elemwise::make({x}, Mode::SILU);
  const SymbolVar wide = widened(x);
  return narrowed(wide * sigmoid(wide * alpha), x);
}

SymbolVar thresholded_relu(SymbolVar x, float alpha) {
  const SymbolVar exact = TypeCvt::make(x, working_dtype(x.dtype()));
  return where(less(exact.make_scalar_dt(alpha), exact), x, x.make_scalar_dt(0));
}

SymbolVar is_inf(SymbolVar x, bool positive, bool negative) {
  expect_float("is_inf", x);
  if (positive && negative) return Elemwise::make({x}, Mode::ISINF);
  using Limits = std::numeric_limits<double>;
  // Nothing equals NaN.
  const double wanted = positive ? Limits::infinity() : negative ? -Limits::infinity() : Limits::quiet_NaN();
  return equal(x, x.make_scalar_dt(wanted));
}

}  // namespace inlay::opr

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
SymbolVar negative_part(SymbolVar x) { return min(x, x.make_scalar_dt(0)); }

}  // namespace

// Floats take forms without a comparison where they can: a chain that holds only floats can be an epilogue.
// Those forms multiply the unused branch, which is 0, by `alpha`, and so need a finite `alpha`.

SymbolVar leaky_relu(SymbolVar x, float alpha) {
  expect_float("leaky_relu", x);
  const SymbolVar wide = widened(x);
  return narrowed(prelu(wide, wide.make_scalar_dt(alpha)), x);
}

SymbolVar prelu(SymbolVar x, SymbolVar slope) {
  return x.dtype().is_float() ? Elemwise::make({x, slope}, Mode::PRELU) : below_zero(x, x * slope);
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

#include "inlay/opr/activation.h"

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

}  // namespace

// Floats take forms without a comparison where they can: a chain that holds only floats can be an epilogue.

SymbolVar leaky_relu(SymbolVar x, float alpha) {
  expect_float("leaky_relu", x);
  return alpha > 0 && alpha <= 1 ? max(x, x * alpha) : prelu(x, x.make_scalar_dt(alpha));
}

SymbolVar prelu(SymbolVar x, SymbolVar slope) {
  if (!x.dtype().is_float()) return below_zero(x, x * slope);
  return relu(x) + min(x, x.make_scalar_dt(0)) * slope;
}

SymbolVar elu(SymbolVar x, float alpha) {
  expect_float("elu", x);
  return relu(x) + expm1(min(x, x.make_scalar_dt(0))) * alpha;
}

SymbolVar selu(SymbolVar x, float alpha, float gamma) { return elu(x, alpha) * gamma; }

SymbolVar celu(SymbolVar x, float alpha) {
  expect_float("celu", x);
  return relu(x) + min(expm1(x / alpha) * alpha, x.make_scalar_dt(0));
}

SymbolVar hard_sigmoid(SymbolVar x, float alpha, float beta) { return clip(x * alpha + beta, 0, 1); }

SymbolVar mish(SymbolVar x) { return x * tanh(Elemwise::make({x}, Mode::SOFTPLUS)); }

SymbolVar softsign(SymbolVar x) {
  expect_float("softsign", x);
  return x / (abs(x) + 1);
}

SymbolVar swish(SymbolVar x, float alpha) {
  return alpha == 1 ? Elemwise::make({x}, Mode::SILU) : x * sigmoid(x * alpha);
}

SymbolVar thresholded_relu(SymbolVar x, float alpha) {
  return where(less(operand_beside(x, alpha), x), x, x.make_scalar_dt(0));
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

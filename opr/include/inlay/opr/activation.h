#pragma once

// Short chains of `Elemwise` modes, which the compiler fuses into one step.

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// `alpha * x` below 0, else `x`. The slope of `prelu` broadcasts.
SymbolVar leaky_relu(SymbolVar x, float alpha = 0.01F);
SymbolVar prelu(SymbolVar x, SymbolVar slope);
/// `alpha * (exp(x) - 1)` below 0, else `x`.
SymbolVar elu(SymbolVar x, float alpha = 1);
/// `gamma * elu(x, alpha)`.
SymbolVar selu(SymbolVar x, float alpha = 1.67326319F, float gamma = 1.05070102F);
/// `max(0, x) + min(0, alpha * (exp(x / alpha) - 1))`.
SymbolVar celu(SymbolVar x, float alpha = 1);
/// `alpha * x + beta`, clipped to [0, 1].
SymbolVar hard_sigmoid(SymbolVar x, float alpha = 0.2F, float beta = 0.5F);
/// `x * tanh(softplus(x))`.
SymbolVar mish(SymbolVar x);
/// `x / (1 + |x|)`.
SymbolVar softsign(SymbolVar x);
/// `x * sigmoid(alpha * x)`.
SymbolVar swish(SymbolVar x, float alpha = 1);
/// `x` above `alpha`, else 0.
SymbolVar thresholded_relu(SymbolVar x, float alpha = 1);
/// Whether `x` is an infinity of a wanted sign.
SymbolVar is_inf(SymbolVar x, bool positive = true, bool negative = true);

}  // namespace inlay::opr

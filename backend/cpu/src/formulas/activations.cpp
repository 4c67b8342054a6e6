#include "formulas/activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;
using Term = Formula::Term;

bool applies(const Term& term, Mode mode) { return term.kind == Term::Kind::kApply && term.mode == mode; }

void recognise_silu(Term& product, const Formula& formula) {
  for (size_t side = 0; side < 2 && applies(product, Mode::MUL); ++side) {
    const uint8_t x = product.operands[side];
    const Term& gate = formula.terms[product.operands[1 - side]];
    if (!applies(gate, Mode::SIGMOID) || gate.operands[0] != x) continue;
    product.mode = Mode::SILU;
    product.operands = {x};
  }
}

// Finds x times a gate, which exporters write out with the factors in any order:
//
//   GELU         x / 2 * (1 + erf(x / sqrt(2))), or the same with tanh of a cubic
//   hard swish   x * clip(x + 3, 0, 6) / 6, perhaps with the division inside the clip
class GateFinder {
 public:
  explicit GateFinder(const Formula& formula) : terms_(formula.terms) {}

  // x may be a product itself, so the factors are split no further than it takes.
  void recognise(Term& product) const {
    for (int depth = 0; depth <= kMostDepth; ++depth) recognise(product, depth);
  }

 private:
  void recognise(Term& product, int depth) const {
    Factors factors;
    if (!split_into_factors(product, depth, factors) || factors.terms.size() != 2) return;
    for (size_t side = 0; side < 2; ++side) {
      const uint8_t x = factors.terms[side];
      const Term& gate = terms_[factors.terms[1 - side]];
      const std::optional<Mode> mode = is_hard_gate(gate, x, factors.constant) ? Mode::H_SWISH
                                       : is_near(factors.constant, 0.5)        ? mode_of_gate(gate, x)
                                                                               : std::nullopt;
      if (!mode) continue;
      product.mode = *mode;
      product.operands = {x};
      return;
    }
  }

  // Terms may be shared, so that a search without a limit could take exponential time.
  static constexpr int kMostDepth = 6;

  struct Factors {
    double constant = 1;
    std::vector<uint8_t> terms;
  };
  /// Coefficients, indexed by the power of x.
  using Cubic = std::array<double, 4>;

  // The tolerance allows for constants that were rounded to float32.
  static bool is_near(double actual, double exact) { return std::abs(actual - exact) <= 2e-7 * exact; }

  std::optional<double> constant_operand(const Term& term, Mode mode) const {
    if (!applies(term, mode) || terms_[term.operands[1]].kind != Term::Kind::kConstant) return std::nullopt;
    return terms_[term.operands[1]].constant;
  }

  /// False if the term is no product.
  bool split_into_factors(const Term& term, int depth, Factors& factors) const {
    const std::optional<double> divisor = constant_operand(term, Mode::TRUE_DIV);
    if (!divisor && !applies(term, Mode::MUL)) return false;
    factors.constant /= divisor.value_or(1);
    for (size_t side = 0; side < (divisor ? 1 : 2); ++side) {
      const Term& factor = terms_[term.operands[side]];
      if (factor.kind == Term::Kind::kConstant) {
        factors.constant *= factor.constant;
      } else if (depth == 0 || !split_into_factors(factor, depth - 1, factors)) {
        factors.terms.push_back(term.operands[side]);
      }
    }
    return true;
  }

  bool is_hard_gate(const Term& gate, uint8_t x, double factor) const {
    const std::optional<double> upper = constant_operand(gate, Mode::MIN);
    if (!upper || !is_near(*upper * factor, 1)) return false;
    const Term& raised = terms_[gate.operands[0]];
    if (!applies(raised, Mode::RELU) && constant_operand(raised, Mode::MAX) != 0) return false;
    const std::optional<Cubic> line = as_cubic(raised.operands[0], x, kMostDepth);
    return line && std::ranges::equal(*line, Cubic{*upper / 2, *upper / 6}, is_near);
  }

  std::optional<Mode> mode_of_gate(const Term& gate, uint8_t x) const {
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    for (size_t side = 0; side < 2 && applies(gate, Mode::ADD); ++side) {
      const Term& one = terms_[gate.operands[side]];
      const Term& curve = terms_[gate.operands[1 - side]];
      const bool is_erf = applies(curve, Mode::ERF);
      if (one.kind != Term::Kind::kConstant || one.constant != 1 || (!is_erf && !applies(curve, Mode::TANH)))
        continue;
      const Cubic wanted =
          is_erf ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, kSlope, 0, 0.044715 * kSlope};
      const std::optional<Cubic> argument = as_cubic(curve.operands[0], x, kMostDepth);
      if (argument && std::ranges::equal(*argument, wanted, is_near))
        return is_erf ? Mode::GELU : Mode::GELU_TANH;
    }
    return std::nullopt;
  }

  std::optional<Cubic> as_cubic(uint8_t number, uint8_t x, int depth) const {
    const Term& term = terms_[number];
    if (number == x) return Cubic{0, 1};
    if (term.kind == Term::Kind::kConstant) return Cubic{term.constant};
    if (depth == 0 || term.kind != Term::Kind::kApply || term.operand_count() != 2) return std::nullopt;
    const std::optional<Cubic> a = as_cubic(term.operands[0], x, depth - 1);
    const std::optional<Cubic> b = as_cubic(term.operands[1], x, depth - 1);
    if (!a || !b) return std::nullopt;
    if (term.mode == Mode::MUL) return times(*a, *b);
    if (term.mode == Mode::TRUE_DIV && *b == Cubic{(*b)[0]}) return times(*a, {1 / (*b)[0]});
    if (term.mode == Mode::POW && *a == Cubic{0, 1} && *b == Cubic{3}) return Cubic{0, 0, 0, 1};
    if (term.mode != Mode::ADD) return std::nullopt;
    Cubic sum{};
    std::ranges::transform(*a, *b, sum.begin(), std::plus());
    return sum;
  }

  static std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
    Cubic product{};
    for (size_t i = 0; i < a.size(); ++i) {
      for (size_t k = 0; k < b.size(); ++k) {
        if (i + k < product.size()) {
          product[i + k] += a[i] * b[k];
        } else if (a[i] * b[k] != 0) {
          return std::nullopt;
        }
      }
    }
    return product;
  }

  const std::vector<Term>& terms_;
};

}  // namespace

void recognise_activations(Formula& formula) {
  for (Term& term : formula.terms) {
    if (term.dtype != dtype::Float32()) continue;
    recognise_silu(term, formula);
    GateFinder(formula).recognise(term);
  }
}

}  // namespace inlay::cpu

#include "formulas/formula_rewrites.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "inlay/core/elements.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;
using Term = Formula::Term;

bool applies(const Term& term, Mode mode) { return term.kind == Term::Kind::kApply && term.mode == mode; }

void inline_scalar(Term& input, const ConstantPtr& constant) {
  if (!constant || constant->layout().total_nr_elems() != 1) return;
  input = {.kind = Term::Kind::kConstant,
           .constant = static_cast<float>(load_real(constant->load().raw_ptr(), input.dtype))};
}

// Rewrites a formula so that halves occur only in casts from and to float32, which have vector code.
class Widener {
 public:
  Formula run(const Formula& formula, DType result) && {
    std::vector<uint8_t> numbers;
    for (Term term : formula.terms) {
      for (size_t k = 0; k < term.operand_count(); ++k) term.operands[k] = numbers[term.operands[k]];
      if (term.kind == Term::Kind::kApply && is_half(term.dtype)) term.dtype = dtype::Float32();
      const uint8_t number = term.kind == Term::Kind::kCast ? cast(term.operands[0], term.dtype) : add(term);
      numbers.push_back(is_half(term.dtype) ? cast(number, dtype::Float32()) : number);
    }
    const uint8_t last = cast(numbers.back(), result);
    wide_.terms.resize(last + size_t{1});
    return std::move(wide_);
  }

 private:
  uint8_t add(const Term& term) {
    wide_.terms.push_back(term);
    return static_cast<uint8_t>(wide_.terms.size() - 1);
  }

  uint8_t cast(uint8_t number, DType to) {
    const Term source = wide_.terms[number];
    if (source.dtype == to) return number;
    const bool was_widened = source.kind == Term::Kind::kCast && source.dtype == dtype::Float32();
    if (was_widened && is_half(to) && wide_.terms[source.operands[0]].dtype == to) return source.operands[0];
    if (source.dtype.size() == 1 && (is_half(to) || to == dtype::Int32()))
      number = cast(number, dtype::Float32());
    return add({.kind = Term::Kind::kCast, .dtype = to, .operands = {number}});
  }

  Formula wide_;
};

void recognise_silu(Term& product, const Formula& formula) {
  for (size_t side = 0; side < 2 && applies(product, Mode::MUL); ++side) {
    const uint8_t x = product.operands[side];
    const Term& gate = formula.terms[product.operands[1 - side]];
    if (!applies(gate, Mode::SIGMOID) || gate.operands[0] != x) continue;
    product.mode = Mode::SILU;
    product.operands = {x};
  }
}

// Finds GELU, which exporters write out with its factors in any order: x / 2 * (1 + erf(x / sqrt(2))), or the
// same with tanh of a cubic.
class GeluFinder {
 public:
  explicit GeluFinder(const Formula& formula) : terms_(formula.terms) {}

  void recognise(Term& product) const {
    if (!applies(product, Mode::MUL)) return;
    Factors factors;
    for (size_t side = 0; side < 2; ++side) add_factors(product.operands[side], kMostDepth, factors);
    if (factors.terms.size() != 2 || !is_near(factors.constant, 0.5)) return;
    for (size_t side = 0; side < 2; ++side) {
      const uint8_t x = factors.terms[side];
      const std::optional<Mode> mode = mode_of_gate(terms_[factors.terms[1 - side]], x);
      if (!mode) continue;
      product.mode = *mode;
      product.operands = {x};
      return;
    }
  }

 private:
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

  void add_factors(uint8_t number, int depth, Factors& factors) const {
    const Term& term = terms_[number];
    if (term.kind == Term::Kind::kConstant) {
      factors.constant *= term.constant;
    } else if (depth > 0 && applies(term, Mode::MUL)) {
      for (size_t side = 0; side < 2; ++side) add_factors(term.operands[side], depth - 1, factors);
    } else {
      factors.terms.push_back(number);
    }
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

Formula streamlined(const Formula& formula, DType result, std::span<const VarType> inputs, size_t first) {
  Formula quick = formula;
  for (Term& term : quick.terms) {
    if (term.kind == Term::Kind::kInput && term.operands[0] >= first && is_computed_in_float32(term.dtype))
      inline_scalar(term, inputs[term.operands[0] - first].constant);
  }
  quick = Widener().run(quick, result);
  for (Term& term : quick.terms) {
    if (term.dtype != dtype::Float32()) continue;
    recognise_silu(term, quick);
    GeluFinder(quick).recognise(term);
  }
  return without_dead_terms(quick);
}

Formula without_dead_terms(const Formula& formula) {
  std::vector<bool> is_needed(formula.terms.size());
  is_needed.back() = true;
  for (size_t i = formula.terms.size(); i-- > 0;) {
    const Term& term = formula.terms[i];
    for (size_t k = 0; is_needed[i] && k < term.operand_count(); ++k) is_needed[term.operands[k]] = true;
  }
  Formula pruned;
  std::vector<uint8_t> numbers;
  for (Term term : formula.terms) {
    for (size_t k = 0; k < term.operand_count(); ++k) term.operands[k] = numbers[term.operands[k]];
    numbers.push_back(static_cast<uint8_t>(pruned.terms.size()));
    if (is_needed[numbers.size() - 1]) pruned.terms.push_back(term);
  }
  return pruned;
}

}  // namespace inlay::cpu

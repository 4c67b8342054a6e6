#include "formulas/shortcut.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "formulas/formula_rewrites.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;
using Term = Formula::Term;
using Kind = Term::Kind;

bool is_input(const Term& term, size_t input) {
  return term.kind == Kind::kInput && term.operands[0] == input;
}

// Strips terms off a formula, beginning at one of its inputs. Each must be the only reader of the one before.
class Stripper {
 public:
  Stripper(Formula& formula, size_t x) : formula_(formula), x_(x) {}

  /// The slot of the other input that `mode` joins with x.
  std::optional<size_t> take_operand(Mode mode) {
    const std::optional<Reader> reader = next();
    if (!reader || reader->term.mode != mode || reader->other.kind != Kind::kInput ||
        is_input(reader->other, x_))
      return std::nullopt;
    strip(*reader);
    return reader->other.operands[0] + size_t{1};
  }

  /// `mode` is MAX or MIN.
  std::optional<float> take_bound(Mode mode) {
    const std::optional<Reader> reader = next();
    if (!reader) return std::nullopt;
    const bool is_relu = mode == Mode::MAX && reader->term.mode == Mode::RELU;
    const bool is_bound = reader->term.mode == mode && reader->is_x_first &&
                          reader->other.kind == Kind::kConstant && !std::isnan(reader->other.constant);
    if (!is_relu && !is_bound) return std::nullopt;
    strip(*reader);
    return is_relu ? 0 : reader->other.constant;
  }

 private:
  struct Reader {
    size_t number;
    Term term;
    Term other;
    bool is_x_first;
  };

  std::optional<Reader> next() const {
    std::vector<Reader> readers;
    for (size_t i = 0; i < formula_.terms.size(); ++i) {
      const Term& term = formula_.terms[i];
      for (size_t k = 0; k < term.operand_count(); ++k) {
        if (!is_input(formula_.terms[term.operands[k]], x_)) continue;
        readers.push_back({i, term, formula_.terms[term.operands[(k + 1) % term.operand_count()]], k == 0});
      }
    }
    if (readers.size() != 1 || readers[0].term.kind != Kind::kApply) return std::nullopt;
    return readers[0];
  }

  void strip(const Reader& reader) {
    formula_.terms[reader.number] = formula_.terms[reader.term.operands[reader.is_x_first ? 0 : 1]];
    formula_ = without_dead_terms(formula_);
  }

  Formula& formula_;
  size_t x_;
};

}  // namespace

Shortcut Shortcut::take_from(Formula& formula, size_t x) {
  Stripper stripper(formula, x);
  Shortcut shortcut;
  shortcut.slots_ = {stripper.take_operand(Mode::ADD), stripper.take_operand(Mode::MUL),
                     stripper.take_operand(Mode::ADD)};
  const std::optional<float> lower = stripper.take_bound(Mode::MAX);
  const std::optional<float> upper = stripper.take_bound(Mode::MIN);
  if (lower || upper) shortcut.bounds_ = {lower.value_or(Bounds().lower), upper.value_or(Bounds().upper)};
  return shortcut;
}

bool Shortcut::suits(const SlotLoop& columns) const {
  return std::ranges::all_of(slots_,
                             [&](auto slot) { return !slot || columns.step[*slot] == sizeof(float); });
}

bool Shortcut::reads_output(const Addresses& origin) const {
  return std::ranges::any_of(slots_, [&](auto slot) { return slot && origin[*slot] == origin[0]; });
}

bool is_just_input(const Formula& formula, size_t x) { return is_input(formula.terms.back(), x); }

}  // namespace inlay::cpu

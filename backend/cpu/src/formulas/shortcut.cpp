#include "formulas/shortcut.h"

#include <algorithm>

#include "formulas/stripper.h"

namespace inlay::cpu {

using opr::Formula;
using opr::Mode;

Shortcut Shortcut::take_from(Formula& formula, size_t x) {
  Stripper stripper(formula, x);
  Shortcut shortcut;
  shortcut.slots_ = {stripper.take_operand(Mode::ADD), stripper.take_operand(Mode::MUL),
                     stripper.take_operand(Mode::ADD)};
  shortcut.bounds_ = stripper.take_bounds();
  return shortcut;
}

bool Shortcut::suits(const SlotLoop& columns) const {
  return std::ranges::all_of(slots_,
                             [&](auto slot) { return !slot || columns.step[*slot] == sizeof(float); });
}

bool Shortcut::reads_output(const Addresses& origin) const {
  return std::ranges::any_of(slots_, [&](auto slot) { return slot && origin[*slot] == origin[0]; });
}

bool is_just_input(const Formula& formula, size_t x) {
  return formula.terms.back().kind == Formula::Term::Kind::kInput && formula.terms.back().operands[0] == x;
}

}  // namespace inlay::cpu

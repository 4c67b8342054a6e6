#include "formulas/position_mask.h"

#include <span>

#include "movement/strided_copy.h"

namespace inlay::cpu {
namespace {

using opr::Mode;
using Term = opr::Formula::Term;

// Shorter rows are quicker term by term.
constexpr int64_t kLeastColumns = 64;

size_t slot_of(const Term& input) { return input.operands[0] + size_t{1}; }
bool applies(const Term& term, Mode mode) { return term.kind == Term::Kind::kApply && term.mode == mode; }

}  // namespace

std::optional<PositionMask> PositionMask::recognise(const opr::Formula& formula) {
  const auto operand = [&](const Term& term, size_t index) { return formula.terms[term.operands[index]]; };
  const Term& choice = formula.terms.back();
  if (!applies(choice, Mode::WHERE)) return std::nullopt;
  const Term comparison = operand(choice, 0);
  if (!applies(comparison, Mode::LT) && !applies(comparison, Mode::LEQ) && !applies(comparison, Mode::EQ))
    return std::nullopt;
  for (size_t side = 0; side < 2; ++side) {
    const Term position = operand(comparison, side);
    if (position.kind != Term::Kind::kInput || position.dtype != dtype::Int64() ||
        operand(choice, side + 1).operand_count() > 0)
      return std::nullopt;
  }
  PositionMask mask;
  mask.left_slot_ = slot_of(operand(comparison, 0));
  mask.right_slot_ = slot_of(operand(comparison, 1));
  mask.comparison_ = comparison.mode;
  mask.choices_ = {operand(choice, 1), operand(choice, 2)};
  return mask;
}

bool PositionMask::suits(const SlotRect& block) const {
  const auto ascends_beside = [&](size_t ascending, size_t fixed) {
    return block.columns.step[ascending] == sizeof(int64_t) && block.rows.step[ascending] == 0 &&
           block.columns.step[fixed] == 0 && block.origin[ascending] != block.origin[0];
  };
  return block.columns.extent >= kLeastColumns &&
         (ascends_beside(left_slot_, right_slot_) || ascends_beside(right_slot_, left_slot_));
}

bool PositionMask::try_run(const SlotRect& block) const {
  if (!suits(block)) return false;
  const bool left_ascends = block.columns.step[left_slot_] != 0;
  const size_t ascending = left_ascends ? left_slot_ : right_slot_;
  const size_t fixed = left_ascends ? right_slot_ : left_slot_;
  const int64_t columns = block.columns.extent;
  const std::span positions(reinterpret_cast<const int64_t*>(block.origin[ascending]), columns);
  if (!std::ranges::is_sorted(positions)) return false;

  for (int64_t row = 0; row < block.rows.extent; ++row) {
    const auto at = [&](size_t slot, int64_t column) {
      return block.origin[slot] + row * block.rows.step[slot] + column * block.columns.step[slot];
    };
    const auto copy = [&](const Term& choice, Interval part) {
      if (part.size() == 0) return;
      const bool is_input = choice.kind == Term::Kind::kInput;
      const std::byte* const source =
          is_input ? at(slot_of(choice), part.begin) : reinterpret_cast<const std::byte*>(&choice.constant);
      if (source == at(0, part.begin)) return;
      copy_run(at(0, part.begin), block.columns.step[0], source,
               is_input ? block.columns.step[slot_of(choice)] : 0, part.size(), choice.dtype.size());
    };
    const int64_t limit = *reinterpret_cast<const int64_t*>(at(fixed, 0));
    const int64_t below = std::ranges::lower_bound(positions, limit) - positions.begin();
    const int64_t above = std::ranges::upper_bound(positions, limit) - positions.begin();
    // The columns in which the comparison holds.
    Interval holds{below, above};
    if (comparison_ == Mode::LT) holds = left_ascends ? Interval{0, below} : Interval{above, columns};
    if (comparison_ == Mode::LEQ) holds = left_ascends ? Interval{0, above} : Interval{below, columns};
    copy(choices_[1], {0, holds.begin});
    copy(choices_[0], holds);
    copy(choices_[1], {holds.end, columns});
  }
  return true;
}

}  // namespace inlay::cpu

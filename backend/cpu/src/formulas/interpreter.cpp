#include "formulas/interpreter.h"

#include <algorithm>
#include <cstring>

#include "inlay/core/fail.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using Kind = Formula::Term::Kind;

constexpr int64_t kScratchBytes = 16 << 10;
// A bias puts up to three terms in front of a full formula.
constexpr size_t kMaxInstructions = Formula::kMaxTerms + 3;

template <size_t kBytes>
void copy_sized(Plane from, Plane to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = from.row<std::byte>(row);
    std::byte* target = to.row<std::byte>(row);
    if (from.column_stride == kBytes && to.column_stride == kBytes) {
      std::memmove(target, source, static_cast<size_t>(columns) * kBytes);
      continue;
    }
    for (int64_t column = 0; column < columns; ++column) {
      std::memmove(target + column * to.column_stride, source + column * from.column_stride, kBytes);
    }
  }
}

void copy_plane(const Plane& from, const Plane& to, int64_t rows, int64_t columns, ptrdiff_t width) {
  const auto copy = width == 4   ? copy_sized<4>
                    : width == 8 ? copy_sized<8>
                    : width == 2 ? copy_sized<2>
                                 : copy_sized<1>;
  copy(from, to, rows, columns);
}

// `input` as a term's function takes it, copied to `spare` if its strides do not suit.
Plane fetch(const Plane& input, const Plane& spare, int64_t rows, int64_t columns) {
  const ptrdiff_t width = spare.column_stride;
  if (input.column_stride == width) return input;
  const bool repeats = input.column_stride == 0 && columns >= kMaxLanes;
  const bool has_one_row = input.row_stride == 0;
  copy_plane(input, spare, has_one_row ? 1 : rows, repeats ? kMaxLanes : columns, width);
  return {spare.data, has_one_row ? 0 : spare.row_stride, repeats ? 0 : width};
}

TermFunction choose_function(const Formula& formula, const Formula::Term& term) {
  const Formula::Term& last = formula.terms[term.operands[term.operand_count() - 1]];
  if (term.kind != Kind::kApply || last.dtype != dtype::Float32()) return apply_generic_term;
  const TermFunction vectorised = term.mode == opr::Mode::POW && last.kind == Kind::kConstant
                                      ? find_float_power(last.constant)
                                      : find_float_term(term.mode);
  return vectorised ? vectorised : apply_generic_term;
}

}  // namespace

Interpreter::Interpreter(const Formula& formula) {
  if (formula.terms.size() > kMaxInstructions)
    fail("a formula of {} terms is too long", formula.terms.size());
  size_t widest = 1;
  for (const Formula::Term& term : formula.terms) {
    Instruction& instruction = instructions_.emplace_back(Instruction{term});
    instruction.repeated_constant.fill(term.constant);
    widest = std::max(widest, term.dtype.size());
    if (term.operand_count() == 0) continue;
    instruction.function = choose_function(formula, term);
    instruction.operand_dtype = formula.terms[term.operands[term.operand_count() - 1]].dtype;
  }
  capacity_ = kScratchBytes / static_cast<int64_t>(instructions_.size() * widest) / kMaxLanes * kMaxLanes;
  register_bytes_ = capacity_ * static_cast<int64_t>(widest);
}

void Interpreter::run(const SlotRect& block) const {
  // Where an operand is transposed, short rows let each cache line that is fetched serve several of them.
  constexpr int64_t kShortRow = 32;
  const auto is_scattered = [](ptrdiff_t stride) { return std::abs(stride) > 8; };
  const bool transposes =
      block.rows.extent >= kShortRow && std::ranges::any_of(block.columns.step, is_scattered);
  const int64_t width = std::min(block.columns.extent, transposes ? kShortRow : capacity_);
  const int64_t height = capacity_ / width;
  if (width == block.columns.extent && height >= block.rows.extent) {
    return run_piece(block, block.origin, block.rows.extent, width);
  }
  for (int64_t row = 0; row < block.rows.extent; row += height) {
    Addresses origin = block.origin;
    block.rows.advance(origin, row);
    for (int64_t column = 0; column < block.columns.extent; column += width) {
      if (column > 0) block.columns.advance(origin, width);
      run_piece(block, origin, std::min(height, block.rows.extent - row),
                std::min(width, block.columns.extent - column));
    }
  }
}

void Interpreter::run_piece(const SlotRect& block, const Addresses& origin, int64_t rows,
                            int64_t columns) const {
  const auto plane_in = [&](size_t slot) {
    return Plane{origin[slot], block.rows.step[slot], block.columns.step[slot]};
  };
  alignas(64) std::byte scratch[kScratchBytes];
  Plane values[kMaxInstructions];
  const Plane output = plane_in(0);
  const size_t last = instructions_.size() - 1;
  for (size_t i = 0; i <= last; ++i) {
    const Instruction& instruction = instructions_[i];
    const Formula::Term& term = instruction.term;
    const auto width = static_cast<ptrdiff_t>(term.dtype.size());
    const Plane spare{scratch + static_cast<int64_t>(i) * register_bytes_, columns * width, width};
    if (term.kind == Kind::kInput) {
      values[i] = fetch(plane_in(term.operands[0] + 1), spare, rows, columns);
    } else if (term.kind == Kind::kConstant) {
      values[i] = {reinterpret_cast<std::byte*>(const_cast<float*>(instruction.repeated_constant.data())), 0,
                   0};
    } else {
      const bool is_final = i == last && output.column_stride == width;
      values[i] = is_final ? output : spare;
      const auto& [a, b, c] = term.operands;
      instruction.function(
          {term, instruction.operand_dtype, rows, columns, values[i], {values[a], values[b], values[c]}});
      if (is_final) return;
    }
  }
  copy_plane(values[last], output, rows, columns,
             static_cast<ptrdiff_t>(instructions_[last].term.dtype.size()));
}

}  // namespace inlay::cpu

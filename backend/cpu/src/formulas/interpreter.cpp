#include "formulas/interpreter.h"

#include <algorithm>
#include <utility>

#include "formulas/byte_terms.h"
#include "formulas/plain_terms.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "movement/convert.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using Kind = Formula::Term::Kind;

constexpr int64_t kScratchBytes = 16 << 10;
// A bias puts up to three terms in front of a full formula, and a cast between halves becomes three.
constexpr size_t kMaxInstructions = 3 * (Formula::kMaxTerms + 3);

// `input` as a term's function takes it, copied to `spare` if its strides do not suit.
Plane fetch(const Plane& input, const Plane& spare, int64_t rows, int64_t columns) {
  const ptrdiff_t width = spare.column_stride;
  // Rows that are shorter than a vector are put end to end, so that `join_rows` makes one long row of them.
  if (columns < kMaxLanes && rows > 1) {
    if (input.column_stride == width && input.row_stride == spare.row_stride) return input;
    const bool is_scalar = input.column_stride == 0 && input.row_stride == 0;
    copy_plane(input, spare, is_scalar ? 1 : rows, is_scalar ? kMaxLanes : columns, width);
    return is_scalar ? Plane{spare.data, 0, 0} : spare;
  }
  if (input.column_stride == width) return input;
  const bool repeats = input.column_stride == 0 && columns >= kMaxLanes;
  const bool has_one_row = input.row_stride == 0;
  copy_plane(input, spare, has_one_row ? 1 : rows, repeats ? kMaxLanes : columns, width);
  return {spare.data, has_one_row ? 0 : spare.row_stride, repeats ? 0 : width};
}

TermFunction find_vector_term(const Formula& formula, const Formula::Term& term) {
  const Formula::Term& first = formula.terms[term.operands[0]];
  const Formula::Term& last = formula.terms[term.operands[term.operand_count() - 1]];
  if (term.kind == Kind::kCast) return find_cast_term(first.dtype, term.dtype);
  if (term.kind == Kind::kQuantize) return find_quantize_term(term.dtype);
  if (term.kind == Kind::kDequantize) return find_dequantize_term(first.dtype);
  if (is_8_bit_integer(last.dtype)) return find_byte_term(term.mode, last.dtype);
  if (last.dtype == dtype::Int64()) return find_index_term(term.mode);
  if (last.dtype != dtype::Float32()) return nullptr;
  return term.mode == opr::Mode::POW && last.kind == Kind::kConstant ? find_float_power(last.constant)
                                                                     : find_float_term(term.mode);
}

TermFunction find_term(const Formula& formula, const Formula::Term& term, DType last_operand) {
  if (const TermFunction vectorised = find_vector_term(formula, term)) return vectorised;
  const TermFunction plain = term.kind == Kind::kCast ? find_plain_cast(last_operand, term.dtype)
                                                      : find_plain_term(term.mode, last_operand);
  return plain ? plain : apply_generic_term;
}

// Makes the call's rows as few and as long as its planes allow, and gives the plane that has the result.
Plane join_rows(TermCall& call, size_t operand_count, bool is_final) {
  const std::span operands = std::span(call.operands).first(operand_count);
  if (!is_final && std::ranges::all_of(operands, [](const Plane& plane) { return plane.row_stride == 0; })) {
    call.rows = 1;
    return {call.result.data, 0, call.result.column_stride};
  }
  const auto is_one_run = [&](const Plane& plane) {
    return plane.row_stride == call.columns * plane.column_stride;
  };
  if (is_one_run(call.result) && std::ranges::all_of(operands, is_one_run))
    call.columns *= std::exchange(call.rows, 1);
  return call.result;
}

}  // namespace

Interpreter::Interpreter(const Formula& formula) {
  if (formula.terms.size() > kMaxInstructions)
    fail("a formula of {} terms is too long", formula.terms.size());
  size_t widest = 1;
  for (const Formula::Term& term : formula.terms) {
    Instruction& instruction = instructions_.emplace_back(Instruction{term, term.operand_count()});
    instruction.repeated_constant.fill(term.constant);
    widest = std::max(widest, term.dtype.size());
    if (term.operand_count() == 0) continue;
    instruction.operand_dtype = formula.terms[term.operands[term.operand_count() - 1]].dtype;
    instruction.function = find_term(formula, term, instruction.operand_dtype);
  }
  if (const auto sum = QuantizedSum::recognise(formula))
    quantized_sum_ = std::make_shared<const QuantizedSum>(*sum);
  join_products_to_sums();
  const int64_t registers = assign_registers();
  capacity_ = kScratchBytes / (registers * static_cast<int64_t>(widest)) / kMaxLanes * kMaxLanes;
  register_bytes_ = capacity_ * static_cast<int64_t>(widest);
}

void Interpreter::join_products_to_sums() {
  std::vector<int> readers(instructions_.size());
  for (const Instruction& each : instructions_) {
    for (size_t k = 0; k < each.operand_count; ++k) ++readers[each.term.operands[k]];
  }
  const auto applies = [](const Instruction& instruction, opr::Mode mode) {
    const Formula::Term& term = instruction.term;
    return instruction.operand_count == 2 && term.mode == mode && term.dtype == dtype::Float32();
  };
  for (Instruction& sum : instructions_) {
    for (size_t side = 0; side < 2 && applies(sum, opr::Mode::ADD); ++side) {
      Instruction& product = instructions_[sum.term.operands[side]];
      if (!applies(product, opr::Mode::MUL) || readers[sum.term.operands[side]] > 1) continue;
      sum.term.operands = {product.term.operands[0], product.term.operands[1], sum.term.operands[1 - side]};
      sum.operand_count = 3;
      sum.function = find_product_and_sum();
      product.operand_count = 0;
      product.function = nullptr;
    }
  }
}

int64_t Interpreter::assign_registers() {
  std::vector<size_t> last_reader(instructions_.size());
  for (size_t i = 0; i < instructions_.size(); ++i) {
    const Formula::Term& term = instructions_[i].term;
    for (size_t k = 0; k < instructions_[i].operand_count; ++k) last_reader[term.operands[k]] = i;
  }
  // For each register, the last instruction that reads it.
  std::vector<size_t> busy_until;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    if (instructions_[i].term.kind != Kind::kInput && !instructions_[i].function) continue;
    auto found = std::ranges::find_if(busy_until, [&](size_t reader) { return reader < i; });
    if (found == busy_until.end()) found = busy_until.emplace(found);
    *found = last_reader[i];
    instructions_[i].register_number = found - busy_until.begin();
  }
  return std::max<int64_t>(std::ssize(busy_until), 1);
}

void Interpreter::run(const SlotRect& block) const {
  if (quantized_sum_ && quantized_sum_->suits(block.columns)) return quantized_sum_->run(block);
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
    const Plane spare{scratch + instruction.register_number * register_bytes_, columns * width, width};
    if (term.kind == Kind::kInput) {
      values[i] = fetch(plane_in(term.operands[0] + 1), spare, rows, columns);
    } else if (term.kind == Kind::kConstant) {
      values[i] = {reinterpret_cast<std::byte*>(const_cast<float*>(instruction.repeated_constant.data())), 0,
                   0};
    } else if (instruction.function) {
      const bool is_final = i == last && output.column_stride == width &&
                            (columns >= kMaxLanes || rows == 1 || output.row_stride == spare.row_stride);
      const auto& [a, b, c] = term.operands;
      TermCall call{term,    instruction.operand_dtype, rows,
                    columns, is_final ? output : spare, {values[a], values[b], values[c]}};
      values[i] = rows == 1 ? call.result : join_rows(call, instruction.operand_count, is_final);
      instruction.function(call);
      if (is_final) return;
    }
  }
  copy_plane(values[last], output, rows, columns,
             static_cast<ptrdiff_t>(instructions_[last].term.dtype.size()));
}

}  // namespace inlay::cpu

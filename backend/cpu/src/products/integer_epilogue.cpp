#include "products/integer_epilogue.h"

#include "formulas/formula_rewrites.h"
#include "movement/convert.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;

void load_words(void* target, const Addresses& first, const SlotLoop& columns, size_t slot, int64_t count) {
  copy_run(static_cast<std::byte*>(target), kWordBytes, first[slot], columns.step[slot], count, kWordBytes);
}

}  // namespace

IntegerEpilogue::IntegerEpilogue(const std::optional<Formula>& formula, bool has_bias,
                                 std::span<const VarType> operands)
    : has_bias_(has_bias) {
  Formula rest = formula.value_or(Formula());
  if (!formula) rest.input(0, dtype::Int32());
  for (Formula::Term& term : rest.terms) {
    if (term.kind == Formula::Term::Kind::kInput && term.operands[0] > 0)
      term.operands[0] += static_cast<uint8_t>(weight_zero_slot() - Epilogue::kSumsSlot);
  }
  rest = streamlined(rest, rest.dtype(), operands, 1);
  whole_ = Interpreter(rest);

  Stripper stripper(rest, 0);
  casts_ = stripper.take_cast(dtype::Float32());
  if (casts_) {
    scale_slot_ = stripper.take_operand(Mode::MUL);
    if (!scale_slot_) scale_ = stripper.take_constant(Mode::MUL).value_or(1);
    bias_slot_ = stripper.take_operand(Mode::ADD);
    bounds_ = stripper.take_bounds();
    quantization_ = stripper.take_quantize();
  }
  if (!is_just_input(rest, 0)) rest_.emplace(rest);
}

IntegerEpilogue::Columns::Columns(const IntegerEpilogue& epilogue, const Windows& windows)
    : epilogue_(epilogue), steps_(windows.columns) {
  takes_shortcut_ = std::ranges::none_of(windows.rows, [&](const SlotLoop& axis) {
    return (epilogue.scale_slot_ && axis.step[*epilogue.scale_slot_] != 0) ||
           (epilogue.bias_slot_ && axis.step[*epilogue.bias_slot_] != 0);
  });
}

void IntegerEpilogue::Columns::load(const Addresses& first, int64_t count) {
  if (epilogue_.has_bias_) {
    load_words(offsets_, first, steps_, Epilogue::kFirstOperand, count);
  } else {
    std::fill_n(offsets_, count, 0);
  }
  if (epilogue_.scale_slot_) {
    load_words(scales_, first, steps_, *epilogue_.scale_slot_, count);
  } else {
    std::fill_n(scales_, count, epilogue_.scale_);
  }
  if (epilogue_.bias_slot_) {
    load_words(biases_, first, steps_, *epilogue_.bias_slot_, count);
  } else {
    // Adding this zero changes no number, not even the other zero.
    std::fill_n(biases_, count, -0.F);
  }
}

void IntegerEpilogue::Columns::deliver(SlotRect results, const Plane& sums, bool has_float_sums,
                                       int64_t place) const {
  Requantization job{sums, has_float_sums, results.rows.extent, results.columns.extent, offsets_ + place};
  job.result = sums;
  const Interpreter* rest = &epilogue_.whole_;
  if (takes_shortcut_) {
    job.scales = epilogue_.casts_ ? scales_ + place : nullptr;
    job.biases = biases_ + place;
    job.bounds = epilogue_.bounds_;
    job.quantization = epilogue_.quantization_;
    if (job.quantization) job.result.column_stride = 1;
    rest = epilogue_.rest_ ? &*epilogue_.rest_ : nullptr;
  }
  const Plane output{results.origin[0], results.rows.step[0], results.columns.step[0]};
  const bool is_direct = !rest && output.column_stride == job.result.column_stride;
  if (is_direct) job.result = output;
  requantize(job);
  if (is_direct) return;
  if (!rest) return copy_plane(job.result, output, job.rows, job.columns, job.result.column_stride);
  results.origin[Epilogue::kSumsSlot] = job.result.data;
  results.rows.step[Epilogue::kSumsSlot] = job.result.row_stride;
  results.columns.step[Epilogue::kSumsSlot] = job.result.column_stride;
  rest->run(results);
}

}  // namespace inlay::cpu

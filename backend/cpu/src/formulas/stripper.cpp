#include "formulas/stripper.h"

#include <cmath>
#include <vector>

#include "formulas/formula_rewrites.h"

namespace inlay::cpu {
namespace {

using opr::Mode;
using Kind = opr::Formula::Term::Kind;

bool is_input(const opr::Formula::Term& term, size_t input) {
  return term.kind == Kind::kInput && term.operands[0] == input;
}

}  // namespace

bool Stripper::take_cast(DType to) {
  const std::optional<Reader> reader = next(Kind::kCast);
  if (!reader || reader->term.dtype != to) return false;
  strip(*reader);
  return true;
}

std::optional<size_t> Stripper::take_operand(Mode mode) {
  const std::optional<Reader> reader = next(Kind::kApply);
  if (!reader || reader->term.mode != mode || reader->other.kind != Kind::kInput ||
      is_input(reader->other, x_))
    return std::nullopt;
  strip(*reader);
  return reader->other.operands[0] + size_t{1};
}

std::optional<float> Stripper::take_constant(Mode mode) {
  const std::optional<Reader> reader = next(Kind::kApply);
  if (!reader || reader->term.mode != mode || reader->other.kind != Kind::kConstant) return std::nullopt;
  strip(*reader);
  return reader->other.constant;
}

std::optional<Bounds> Stripper::take_bounds() {
  const std::optional<float> lower = take_bound(Mode::MAX);
  const std::optional<float> upper = take_bound(Mode::MIN);
  if (!lower && !upper) return std::nullopt;
  return Bounds{lower.value_or(Bounds().lower), upper.value_or(Bounds().upper)};
}

std::optional<float> Stripper::take_bound(Mode mode) {
  const std::optional<Reader> reader = next(Kind::kApply);
  if (!reader) return std::nullopt;
  const bool is_relu = mode == Mode::MAX && reader->term.mode == Mode::RELU;
  const bool is_bound = reader->term.mode == mode && reader->is_x_first &&
                        reader->other.kind == Kind::kConstant && !std::isnan(reader->other.constant);
  if (!is_relu && !is_bound) return std::nullopt;
  strip(*reader);
  return is_relu ? 0 : reader->other.constant;
}

std::optional<Stripper::Quantization> Stripper::take_quantize() {
  const std::optional<Reader> reader = next(Kind::kQuantize);
  if (!reader) return std::nullopt;
  const Term scale = formula_.terms[reader->term.operands[1]];
  const Term zero = formula_.terms[reader->term.operands[2]];
  if (scale.kind != Kind::kConstant || zero.kind != Kind::kConstant) return std::nullopt;
  strip(*reader);
  return Quantization{scale.constant, zero.constant, reader->term.dtype};
}

std::optional<Stripper::Reader> Stripper::next(Kind kind) const {
  std::vector<Reader> readers;
  for (size_t i = 0; i < formula_.terms.size(); ++i) {
    const Term& term = formula_.terms[i];
    for (size_t k = 0; k < term.operand_count(); ++k) {
      if (!is_input(formula_.terms[term.operands[k]], x_)) continue;
      readers.push_back({i, term, formula_.terms[term.operands[(k + 1) % term.operand_count()]], k == 0});
    }
  }
  if (readers.size() != 1 || readers[0].term.kind != kind) return std::nullopt;
  return readers[0];
}

void Stripper::strip(const Reader& reader) {
  formula_.terms[reader.number] = {
      .kind = Kind::kInput, .dtype = reader.term.dtype, .operands = {static_cast<uint8_t>(x_)}};
  formula_ = without_dead_terms(formula_);
}

}  // namespace inlay::cpu

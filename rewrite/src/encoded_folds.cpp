#include "encoded_folds.h"

#include "inlay/core/elements.h"
#include "magnitudes.h"
#include "piecewise_folds.h"

namespace inlay::rewrite {
namespace {

using opr::Formula;
using opr::Mode;
using Kind = Formula::Term::Kind;
using MaybeEncoding = std::optional<Encoding>;

/// Whether the dtype is an integer that holds every 8-bit code, and every difference of two.
bool is_wide_integer(DType dtype) { return dtype.is_integer() && !dtype.is_unsigned() && dtype.size() > 1; }

bool is_all_zero(const Blocked& part) {
  constexpr size_t kMostLookedAt = 16 << 10;
  const size_t count = part.values->layout().total_nr_elems();
  const std::optional<HostTensorND> values = count <= kMostLookedAt ? try_load(*part.values) : std::nullopt;
  for (size_t i = 0; values && i < count; ++i) {
    if (load_real(values->raw_ptr() + i * values->dtype().size(), values->dtype()) != 0) return false;
  }
  return values.has_value();
}

class EncodingFinder {
 public:
  EncodingFinder(const TensorShape& shape, const Backend& cpu) : shape_(shape), cpu_(cpu) {}

  MaybeEncoding run(const Formula& formula, std::span<const ConstantPtr> inputs) const {
    std::vector<MaybeEncoding> found;
    for (const Formula::Term& term : formula.terms) {
      const auto [a, b, c] = term.operands;
      if (term.kind == Kind::kInput) {
        found.push_back(of_input(inputs[a]));
      } else if (term.kind == Kind::kCast) {
        found.push_back(cast(found[a], formula.terms[a].dtype, term.dtype));
      } else if (term.kind == Kind::kDequantize) {
        found.push_back(times(minus(found[a], found[c]), found[b]));
      } else {
        found.push_back(term.kind == Kind::kApply && term.operand_count() == 2
                            ? apply(term, found[a], found[b])
                            : std::nullopt);
      }
    }
    return found.back();
  }

 private:
  MaybeEncoding of_input(ConstantPtr input) const {
    // No part of an encoding is an integer of over 8 bits. One that is broadcast may still be a zero point,
    // which is then held as float32.
    if (is_wide_integer(input->layout().dtype) && !stated_encoding(*input) &&
        input->layout().total_nr_elems() < shape_.total_nr_elems())
      input = in_float32(std::nullopt, {input});
    const MaybeEncoding own = encoding_of(input);
    if (!own) return std::nullopt;
    return own->transformed([&](const Blocked& part) { return broadcast(part, input->layout(), shape_); });
  }

  /// `mode` of the inputs as float32, or without a mode just the one input. Division takes 1 over it.
  ConstantPtr in_float32(std::optional<Mode> mode, std::vector<ConstantPtr> inputs) const {
    Formula formula;
    std::vector<uint8_t> operands;
    if (mode == Mode::TRUE_DIV) operands.push_back(formula.constant(1));
    for (size_t i = 0; i < inputs.size(); ++i)
      operands.push_back(formula.cast(formula.input(i, inputs[i]->layout().dtype), dtype::Float32()));
    if (mode) formula.apply(*mode, operands);
    return folded(std::move(formula), std::move(inputs), cpu_);
  }

  /// A cast of bare codes must be exact. One of scaled weights may round them to a half, which products skip.
  static MaybeEncoding cast(const MaybeEncoding& x, DType from, DType to) {
    if (!x) return std::nullopt;
    const bool is_whole = from.is_integer() && is_integer((*x)[Encoding::kCodes].type);
    const bool keeps_encoding = is_whole ? is_computed_in_float32(to) || is_wide_integer(to)
                                : x->has_only_codes()
                                    ? to == dtype::Float32()
                                    : is_computed_in_float32(from) && is_computed_in_float32(to);
    return keeps_encoding ? x : std::nullopt;
  }

  MaybeEncoding apply(const Formula::Term& term, MaybeEncoding a, MaybeEncoding b) const {
    if (is_wide_integer(term.dtype) && term.mode == Mode::SUB && term.dtype.size() >= 4) return minus(a, b);
    if (!is_computed_in_float32(term.dtype) || !a || !b) return std::nullopt;
    if ((term.mode == Mode::ADD || term.mode == Mode::MUL) && !a->is_compact()) std::swap(a, b);
    switch (term.mode) {
      case Mode::SUB:
        return a->has_only_codes() ? minus(a, b) : with_part(a, Encoding::kOffsets, mapped(Mode::NEGATE, b));
      case Mode::ADD:
        return a->has_only_codes() ? minus(a, mapped(Mode::NEGATE, b)) : with_part(a, Encoding::kOffsets, b);
      case Mode::MUL: return times(a, b);
      case Mode::TRUE_DIV: return times(a, mapped(Mode::TRUE_DIV, b));
      default: return std::nullopt;
    }
  }

  /// Whether `x` can be a zero point, scale or offset: plain values, each shared by several elements.
  static bool is_parameter(const MaybeEncoding& x) {
    return x && x->has_only_codes() && (*x)[Encoding::kCodes].block.total_nr_elems() > 1;
  }

  /// `x` with `parameter` as this part. Absent if `x` has that part already, or one that is applied after it.
  static MaybeEncoding with_part(MaybeEncoding x, Encoding::Part part, const MaybeEncoding& parameter) {
    if (!x || !x->is_compact() || !is_parameter(parameter)) return std::nullopt;
    for (uint8_t later = part; later < Encoding::kParts; ++later) {
      if (x->has(Encoding::Part{later})) return std::nullopt;
    }
    (*x)[part] = (*parameter)[Encoding::kCodes];
    return x;
  }

  static MaybeEncoding minus(const MaybeEncoding& x, const MaybeEncoding& zero) {
    return x && is_parameter(zero) && is_all_zero((*zero)[Encoding::kCodes])
               ? x
               : with_part(x, Encoding::kZeros, zero);
  }

  MaybeEncoding times(MaybeEncoding x, const MaybeEncoding& scale) const {
    if (!x || !x->has(Encoding::kScales) || !is_parameter(scale))
      return with_part(x, Encoding::kScales, scale);
    if (x->has(Encoding::kOffsets)) return std::nullopt;
    Blocked& first = (*x)[Encoding::kScales];
    const Blocked& second = (*scale)[Encoding::kCodes];
    for (size_t axis = 0; axis < shape_.ndim; ++axis) {
      if (first.is_uniform(axis)) first.block[axis] = second.block[axis];
      if (!second.is_uniform(axis) && first.block[axis] != second.block[axis]) return std::nullopt;
    }
    if (!(Magnitudes::of(first.values) * Magnitudes::of(second.values)).are_normal()) return std::nullopt;
    first.values = in_float32(Mode::MUL, {first.values, second.values});
    first.type = CodeType::kFloat32;
    return x;
  }

  MaybeEncoding mapped(Mode mode, MaybeEncoding parameter) const {
    if (!is_parameter(parameter)) return std::nullopt;
    Blocked& part = (*parameter)[Encoding::kCodes];
    if (mode == Mode::TRUE_DIV && !Magnitudes::of(part.values).reciprocal().are_normal()) return std::nullopt;
    part = {in_float32(mode, {part.values}), CodeType::kFloat32, part.block};
    return parameter;
  }

  const TensorShape& shape_;
  const Backend& cpu_;
};

}  // namespace

std::optional<Encoding> find_encoding(const Formula& formula, std::span<const ConstantPtr> inputs,
                                      const TensorShape& shape, const Backend& cpu) {
  return EncodingFinder(shape, cpu).run(formula, inputs);
}

bool is_encoded(const ConstantPtr& constant) {
  const std::optional<Encoding> encoding = stated_encoding(*constant);
  return encoding && encoding->is_compact();
}

}  // namespace inlay::rewrite

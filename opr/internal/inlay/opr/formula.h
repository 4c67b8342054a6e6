#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "inlay/core/attributes.h"
#include "inlay/opr/elemwise.h"

namespace inlay::opr {

using Mode = Elemwise::Mode;

size_t arity(Mode mode);
/// In lower case, as in "true_div".
std::string_view name_of(Mode mode);
std::span<const std::string_view> mode_names();

/// Elementwise maths as straight-line code. One form serves single operators, fused chains and epilogues.
/// Terms of float16 and bfloat16 may be computed in float32: only casts and the result must round to them.
struct Formula {
  static constexpr size_t kMaxTerms = 32;
  static constexpr size_t kMaxInputs = 8;

  struct Term {
    enum class Kind : uint8_t { kInput, kConstant, kCast, kApply, kQuantize, kDequantize };
    Kind kind = Kind::kInput;
    /// Of the term's result.
    DType dtype;
    Mode mode = Mode::ABS;
    /// Earlier terms; for `kInput`, the first is the input's number. The operands of a mode have one
    /// dtype, but for the condition of `WHERE`.
    std::array<uint8_t, 3> operands{};
    /// Constants are float32.
    float constant = 0;

    /// How many of `operands` are terms.
    size_t operand_count() const;
  };

  /// The last one is the result.
  std::vector<Term> terms;

  /// Each appends a term and returns its number. `apply` rejects dtypes that the mode does not take.
  uint8_t input(size_t index, DType dtype);
  uint8_t constant(float value);
  uint8_t cast(uint8_t operand, DType dtype);
  uint8_t apply(Mode mode, std::span<const uint8_t> operands);

  /// `round(x / scale) + zero` as int8 or uint8, with ties to even and saturation. The operands are float32,
  /// and `zero` is a whole number within the dtype. NaN gives the lowest value.
  uint8_t quantize(uint8_t x, uint8_t scale, uint8_t zero, DType dtype);
  /// `(x - zero) * scale` as float32, from int8 or uint8. The other two are float32.
  uint8_t dequantize(uint8_t x, uint8_t scale, uint8_t zero);

  /// Just that one term, of the inputs 0 to 2. The dtype is that of the quantised side.
  static Formula of_quantize(DType dtype);
  static Formula of_dequantize(DType dtype);

  DType dtype() const { return terms.back().dtype; }
  /// Whether every term is a float that is computed in float32.
  bool is_float_maths() const;
  /// Throws unless each input that it reads is one of these, and of the dtype that it expects.
  void check_inputs(std::span<const DType> dtypes) const;

  static void visit_fields(Fields& fields, Formula& formula);
};

}  // namespace inlay::opr

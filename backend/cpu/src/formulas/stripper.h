#pragma once

#include <optional>

#include "formulas/shortcut.h"

namespace inlay::cpu {

/// Strips terms off a formula, beginning at its input `x`, which then stands for their result. Each must be
/// the only reader of the one before. A function that finds no such term changes nothing.
class Stripper {
 public:
  struct Quantization {
    float scale;
    float zero;
    DType dtype;
  };

  Stripper(opr::Formula& formula, size_t x) : formula_(formula), x_(x) {}

  bool take_cast(DType to);
  /// The slot of the other input that `mode`, which is ADD or MUL, joins with x.
  std::optional<size_t> take_operand(opr::Mode mode);
  /// The same for a constant.
  std::optional<float> take_constant(opr::Mode mode);
  std::optional<Bounds> take_bounds();
  /// Only with a constant scale and zero point.
  std::optional<Quantization> take_quantize();

 private:
  using Term = opr::Formula::Term;

  struct Reader {
    size_t number;
    Term term;
    Term other;
    bool is_x_first;
  };

  std::optional<Reader> next(Term::Kind kind) const;
  /// `mode` is MAX or MIN.
  std::optional<float> take_bound(opr::Mode mode);
  void strip(const Reader& reader);

  opr::Formula& formula_;
  size_t x_;
};

}  // namespace inlay::cpu

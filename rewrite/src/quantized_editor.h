#pragma once

#include "editor.h"
#include "inlay/core/encoding.h"

namespace inlay::rewrite {

/// How all elements of an 8-bit tensor stand for reals. The scale is positive and normal.
struct Quantization {
  DType dtype;
  float scale;
  float zero;

  bool operator==(const Quantization&) const = default;
};

/// An editor that finds and adds quantisations.
class QuantizedEditor : public Editor {
 public:
  struct Codes {
    ValueId value;
    Quantization quantization;
  };

  QuantizedEditor(Program program, const KernelTest& has_kernel, WeightCache& cache)
      : Editor(std::move(program)), has_kernel_(has_kernel), cache_(cache) {}

  WeightCache& cache() const { return cache_; }
  bool has_kernel_for(ValueId added) const { return has_kernel_(program(), maker(added)); }

  /// What `node` quantises its input 0 to, if it does just that.
  std::optional<Quantization> as_quantize(const Node* node) const;
  /// The codes of which `id` is the dequantisation, if `reader` may read those in its place.
  std::optional<Codes> codes_of(ValueId id, const Node& reader) const;

  /// The values of a part of the constant's encoding. Each look at an encoding may make them anew, whereas
  /// these are the same for all plans, which then share one copy.
  ConstantPtr shared_part(const Constant& constant, const Encoding& encoding, Encoding::Part part) const;
  /// The constant with its axes in this order, likewise the same for all plans.
  ConstantPtr transposed_constant(const ConstantPtr& constant, const Permutation& order) const;
  ConstantPtr scalar_constant(double value, DType dtype) const;
  ValueId add_scalar(double value, DType dtype, const Node& place) {
    return add_constant(scalar_constant(value, dtype), place);
  }
  /// These give the shape of `x`.
  ValueId add_quantize(ValueId x, const Quantization& to, const Node& place);
  ValueId add_dequantize(const Codes& x, const Node& place);
  ValueId add_cast(ValueId x, DType to, const Node& place);
  ValueId add_maths(opr::Mode mode, ValueId x, ValueId other, const Node& place);

 private:
  std::optional<Quantization> parameters_of(const Node& node, DType codes) const;
  ValueId add_formula(opr::Formula formula, std::vector<ValueId> inputs, const Node& place);

  const KernelTest& has_kernel_;
  WeightCache& cache_;
};

/// Whether it is a whole number that this 8-bit dtype holds.
bool is_zero_point(double value, DType dtype);

/// Turns a convolution or matrix product of dequantised 8-bit factors into an integer one, and the float32
/// maths that scales its sums. It changes nothing unless both factors are such.
void make_integer_product(QuantizedEditor& editor, const Node& product);

}  // namespace inlay::rewrite

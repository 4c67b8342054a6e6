#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "flat_graph.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::onnx {

/// Exporters compute some extents in floats, such as `ceil(height / 2.0)` for a "same" padding. Only integers
/// carry symbolic values, so every tensor sized that way would be dynamic in a bounded plan. This class
/// repeats such arithmetic on fractions of integers, and uses those where the floats are cast back.
///
/// It follows only steps that are exact in float32 while their numerators fit its significand. Each plan
/// checks that for its own bounds, and keeps the floats if it does not hold.
class RealExtents {
 public:
  /// Takes note of a lowered node and its first result. Gives that result, or an equal one without floats.
  SymbolVar follow(const FlatNode& node, const SymbolVarArray& inputs, SymbolVar result);

 private:
  struct Fraction {
    /// Of dtype int64.
    SymbolVar numerator;
    int64_t denominator = 1;
    /// The numerators of all the floats on the way here, this one included. None for a constant.
    SymbolVarArray steps;
  };

  /// Takes note of `result`, which was computed from `inputs`.
  void record(SymbolVar result, Fraction fraction, const SymbolVarArray& inputs);
  std::optional<Fraction> fraction_of(SymbolVar real) const;
  /// Only if the float is the fraction itself, rather than a rounded quotient.
  std::optional<Fraction> exact_fraction_of(SymbolVar real) const;
  std::optional<Fraction> repeat(const FlatNode& node, const SymbolVarArray& inputs) const;
  std::optional<Fraction> repeat_on_numerators(const FlatNode& node, SymbolVarArray inputs) const;

  std::unordered_map<const VarNode*, Fraction> fractions_;
};

}  // namespace inlay::onnx

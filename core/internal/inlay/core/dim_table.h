#pragma once

// Dims as plain numbers, for a file. Each expression stands once, after those that it is made of.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "inlay/core/dim.h"

namespace inlay {

/// A constant plus an expression, which is numbered from 1; or with 0 just the constant.
struct DimRef {
  int64_t constant = 0;
  uint32_t expression = 0;
};

struct DimExpression {
  enum class Kind : uint8_t { kUnknown, kSum, kSymbol, kFloorDiv, kMin, kMax, kBroadcast, kGroup };

  /// A multiple of a product of expressions that are neither unknown nor sums.
  struct Term {
    int64_t coefficient = 0;
    std::vector<uint32_t> factors;

    auto operator<=>(const Term&) const = default;
  };

  Kind kind = Kind::kUnknown;
  /// Of a symbol. The largest integer stands for no bound.
  std::string name;
  int64_t most = 0;
  /// Of an operation.
  DimRef left;
  DimRef right;
  /// Of a sum.
  std::vector<Term> terms;
  /// Of a symbol with a bound, as in `bounded_symbol`.
  int64_t least = 0;
  int64_t multiple = 1;
};

class DimTableWriter {
 public:
  DimTableWriter();
  ~DimTableWriter();

  DimRef add(const Dim& dim);
  const std::vector<DimExpression>& expressions() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Gives the dims back in the very forms that they had. It throws for what no writer would have written.
class DimTableReader {
 public:
  void append(const DimExpression& expression);
  Dim at(DimRef ref) const;

 private:
  std::vector<Dim> expressions_;
};

}  // namespace inlay

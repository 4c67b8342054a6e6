#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

/// The step of a loop that combines one tile's reduction, its input, into that of the earlier tiles, its
/// first output. A second output, if given, keeps what rounding takes from each element of a sum. The piece's
/// `output` tells the tile's first row and the end of its rows. All tensors are float32.
class AccumulateOp final : public BuiltinOperator {
 public:
  explicit AccumulateOp(Split::Combine how) : how_(how) {}
  Split::Combine how() const { return how_; }

  std::string_view name() const override { return "accumulate"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override { return {context.input(0)}; }

 private:
  Split::Combine how_;
};

}  // namespace inlay::opr

#pragma once

#include <vector>

#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

/// Which parts an `AxisIndexer` has. Their vars are among the operator's inputs, in this order.
struct IndexerForm {
  int axis = 0;
  bool has_index = false;
  bool has_begin = false;
  bool has_end = false;
  bool has_step = false;
};

void visit_indexers(Fields& fields, std::vector<IndexerForm>& forms);

/// A part of a tensor.
struct Selection {
  AxisView view;
  Dims shape;
};

/// Inputs: the target, the value, then the indices.
class SetSubtensorOp final : public BuiltinOperator {
 public:
  explicit SetSubtensorOp(std::vector<IndexerForm> forms) : forms_(std::move(forms)) {}
  /// The part of the target that the value is broadcast to.
  Selection region(std::span<const VarType> inputs) const;

  std::string_view name() const override { return "set_subtensor"; }
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 2); }
  bool takes_any_rank() const override { return true; }
  VarTypes infer(InferContext& context) const override;

 private:
  std::vector<IndexerForm> forms_;
};

}  // namespace inlay::opr

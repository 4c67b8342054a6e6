#pragma once

#include <optional>
#include <vector>

#include "inlay/opr/gather.h"
#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

/// How indices pick elements of the data. The picked elements are a gather's result, and a scatter's
/// updates. All three forms come down to one table, `axes`.
struct Picking {
  enum class Form : uint8_t { kSlices, kElements, kTuples };
  /// The axes of the data and of the indices that an axis of the picked elements runs along.
  struct Axis {
    std::optional<size_t> of_data;
    std::optional<size_t> of_indices;
  };

  Form form = Form::kSlices;
  /// The first axis of the data on which the position comes from the indices.
  size_t first_axis = 0;

  /// On how many axes it does.
  size_t depth(const VarType& indices) const;
  std::vector<Axis> axes(const VarType& data, const VarType& indices) const;
};

/// Inputs: the data and the indices.
class GatherOp final : public BuiltinOperator {
 public:
  explicit GatherOp(const Picking& picking) : picking_(picking) {}
  const Picking& picking() const { return picking_; }

  std::string_view name() const override;
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Picking picking_;
};

/// Inputs: the data, the indices and the updates.
class ScatterOp final : public BuiltinOperator {
 public:
  ScatterOp(const Picking& picking, ScatterMode mode) : picking_(picking), mode_(mode) {}
  const Picking& picking() const { return picking_; }
  ScatterMode mode() const { return mode_; }

  std::string_view name() const override {
    return picking_.form == Picking::Form::kTuples ? "scatter_nd" : "scatter_elements";
  }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Picking picking_;
  ScatterMode mode_;
};

/// Its kernel allocates the output.
class NonZeroOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "nonzero"; }
  VarTypes infer(InferContext& context) const override;
};

/// Outputs: the positions, with a column for each element of the input; and how many columns are in use.
class PaddedNonZeroOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "padded_nonzero"; }
  VarTypes infer(InferContext& context) const override;
};

}  // namespace inlay::opr

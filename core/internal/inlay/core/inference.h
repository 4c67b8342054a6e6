#pragma once

#include <string_view>
#include <vector>

#include "inlay/core/operator.h"

namespace inlay {

struct Inferred {
  VarTypes outputs;
  std::vector<Requirement> requirements;
};

/// `op.infer`, with all that holds for every operator: outputs are checked for rank and size, views
/// for staying inside their input, small values pass through views, and errors name `node_name`, the
/// operator and its input types.
Inferred infer_outputs(const Operator& op, std::span<const VarType> inputs, std::string_view node_name);

/// Throws, with the values of the symbols involved, unless `requirement` holds.
void check_requirement(const Requirement& requirement, const DimValues& values);

// For operators' `infer`:

void expect_input_count(const InferContext& context, size_t least, size_t most);
void expect_same_dtype(const VarType& a, const VarType& b);
/// Turns an axis in [-rank, rank) into one in [0, rank).
size_t normalize_axis(int64_t axis, size_t rank);
/// The elements of an integer scalar or vector of constant length. Those not known yet are unknown.
Dims integer_operand(const VarType& operand, std::string_view what);
/// The same as distinct axes in [0, rank); absent unless all are constant.
std::optional<std::vector<size_t>> axes_operand(const VarType& operand, size_t rank);

}  // namespace inlay

#pragma once

#include <exception>
#include <functional>

#include "lower/operand.h"

namespace inlay::onnx {

/// The attribute that holds a branch of an If.
constexpr std::string_view branch_name(bool is_then) { return is_then ? "then_branch" : "else_branch"; }

/// Leaves the lowering of an If, which `lower_with_readers` then takes over.
struct BranchRanksDiffer : std::exception {};

/// What becomes of a result that has another rank in each branch.
enum class OtherRank {
  kThrow,
  /// That branch's rank stands. A run that takes the other branch fails, unless the result is one element.
  kKeepThen,
  kKeepElse,
};

/// `opr::if_else` for operands. `branch` builds the one that its argument names.
Operands lower_branches(SymbolVar condition, const std::function<Operands(bool is_then)>& branch,
                        OtherRank other_rank, const OperatorNodeConfig& config);

/// Lowers the If at `body.nodes[index]`, whose branches differ in rank, and returns the index of the next
/// node to lower. `values` has the operands by `ValueId`, and gets the results.
///
/// A var has one rank. So the nodes that read the results are copied into both branches, up to where the
/// ranks agree again:
///
///     y = if (c) squeeze(x) else x     =>     z = if (c) squeeze(x) + x else x + x
///     z = y + x
///
/// If they never agree, one branch is kept: the one that the readers accept, or else the one that gives the
/// outputs their declared ranks, or else the first.
size_t lower_with_readers(const FlatBody& body, size_t index, Operands& values, BodyLowerer& lowerer);

}  // namespace inlay::onnx

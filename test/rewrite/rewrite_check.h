#pragma once

// Comparing a graph with and without its rewrites.

#include <string>

#include "support/graphs.h"

namespace inlay::test {

inline SymbolVar shuffle(SymbolVar x, const std::vector<int>& order) {
  return opr::Dimshuffle::make(x, order);
}

class RewriteTest : public testing::Test {
 protected:
  /// Inputs, each with numbers of its own. Two in three of the bools are true.
  SymbolVar floats(const TensorShape& shape);
  SymbolVar bools(const TensorShape& shape);
  SymbolVar number(float value);
  SymbolVar constant(const TensorShape& shape);
  /// A product with constant weights, plus a bias.
  SymbolVar dense(SymbolVar x, size_t width);

  /// Expects the outputs to be those without fusion, up to rounding, and keeps the plan with fusion.
  void compare(const SymbolVarArray& outputs);
  /// The same, and that the plan has this many matrix products.
  void expect_products(const SymbolVarArray& outputs, size_t products);
  /// The plan's steps of this kind.
  size_t count(const std::string& op) const;
  /// Of the plan's vars, those that were to be a view or in place and are not, for a reason with this text.
  size_t refusals(const std::string& reason) const;

  std::shared_ptr<ComputingGraph> graph_ = make_graph();
  PlanSummary plan_;

 private:
  uint32_t seed_ = 0;
};

}  // namespace inlay::test

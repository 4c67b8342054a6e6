#include "rewrite_check.h"

#include <algorithm>
#include <cmath>

#include "inlay/opr/blas.h"

namespace inlay::test {
namespace {

testing::AssertionResult are_close(const Floats& actual, const Floats& expected) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    const bool is_same = actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    if (is_same || std::abs(actual[i] - expected[i]) <= 1e-5F) continue;
    return testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace

SymbolVar RewriteTest::floats(const TensorShape& shape) {
  return input(*graph_, *random_tensor(shape, ++seed_));
}

SymbolVar RewriteTest::bools(const TensorShape& shape) {
  std::vector<bool> values;
  for (const float value : values_of(*random_tensor(shape, ++seed_))) values.push_back(value > -1.F / 3);
  return input(*graph_, tensor_of<bool>(shape, values));
}

SymbolVar RewriteTest::number(float value) {
  return opr::ImmutableTensor::make(*graph_, tensor_of({}, {value}));
}

SymbolVar RewriteTest::constant(const TensorShape& shape) {
  return opr::ImmutableTensor::make(*graph_, *random_tensor(shape, ++seed_)) * 0.1F;
}

SymbolVar RewriteTest::dense(SymbolVar x, size_t width) {
  const auto depth = static_cast<size_t>(x.type().shape.back().value());
  return opr::matmul(x, constant({depth, width})) + constant({width});
}

void RewriteTest::compare(const SymbolVarArray& outputs) {
  graph_->options().poison_dead_memory = true;
  const auto results = [&](bool fuses) {
    graph_->options().enable_fusion = fuses;
    std::vector<HostTensorND> tensors(outputs.size());
    ComputingGraph::OutputSpec spec;
    for (size_t i = 0; i < outputs.size(); ++i) spec.push_back(copy_to(outputs[i], tensors[i]));
    plan_ = graph_->compile(spec)->run().summary();
    return tensors;
  };
  const std::vector<HostTensorND> expected = results(false);
  const std::vector<HostTensorND> actual = results(true);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_EQ(actual[i].shape(), expected[i].shape());
    EXPECT_TRUE(are_close(values_of(actual[i]), values_of(expected[i]))) << "in output " << i;
  }
}

void RewriteTest::expect_products(const SymbolVarArray& outputs, size_t products) {
  compare(outputs);
  EXPECT_EQ(count("matmul"), products);
}

size_t RewriteTest::count(const std::string& op) const {
  return static_cast<size_t>(std::ranges::count(plan_.steps, op, &PlanSummary::Step::op));
}

size_t RewriteTest::refusals(const std::string& reason) const {
  size_t found = 0;
  for (const PlanSummary::Chunk& chunk : plan_.arenas.at(0).chunks) {
    for (const PlanSummary::Var& var : chunk.vars) found += var.refusal.find(reason) != std::string::npos;
  }
  return found;
}

}  // namespace inlay::test

#pragma once

// A graph that is compiled once under bounds, and compared with itself at fixed sizes.

#include <map>
#include <optional>
#include <string>

#include "inlay/core/dim_analysis.h"
#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {

class BoundedGraph {
 public:
  using Sizes = std::map<std::string, int64_t>;

  explicit BoundedGraph(Sizes bounds) : bounds_(std::move(bounds)) {}

  Graph& graph() { return *graph_; }
  SymbolVar input(const Dims& shape) {
    return inputs_.emplace_back(opr::Input::make(*graph_, dtype::Float32(), shape));
  }
  SymbolVar integers(const Dims& values) { return opr::integers(*graph_, values); }

  AsyncExecutable& compile(SymbolVar output) {
    output_ = output;
    graph_->options().max_dims = bounds_;
    graph_->options().poison_dead_memory = true;
    bounded_ = graph_->compile({copy_to(output, result_)});
    return *bounded_;
  }

  /// The result under the bounds. Absent if the sizes are refused.
  std::optional<HostTensorND> run(const Sizes& sizes) { return try_run(*bounded_, sizes); }

  /// Expects the result, or the refusal, that a plan for these sizes alone gives. False for a refusal.
  bool expect_same_as_fixed(const Sizes& sizes) {
    SCOPED_TRACE(testing::PrintToString(sizes));
    const std::optional<HostTensorND> actual = run(sizes);
    const std::optional<HostTensorND> expected = run_fixed(sizes);
    EXPECT_EQ(actual.has_value(), expected.has_value());
    if (!actual || !expected) return false;
    EXPECT_EQ(actual->shape().to_string(), expected->shape().to_string());
    EXPECT_EQ(values_of(*actual), values_of(*expected));
    return true;
  }

  void expect_one_static_plan() {
    EXPECT_EQ(bounded_->plan_count(), 1U);
    EXPECT_EQ(bounded_->summary().dynamic_tensors.size(), 0U);
  }

 private:
  std::optional<HostTensorND> run_fixed(const Sizes& sizes) {
    graph_->options().fixed_dims = sizes;
    std::unique_ptr<AsyncExecutable> fixed;
    try {
      fixed = graph_->compile({copy_to(output_, result_)});
    } catch (const InvalidArgument&) {
      return std::nullopt;
    }
    return try_run(*fixed, sizes);
  }

  std::optional<HostTensorND> try_run(AsyncExecutable& func, const Sizes& sizes) {
    DimValues dims;
    for (const auto& [name, value] : sizes) dims.set(name, value);
    for (const SymbolVar var : inputs_)
      func.bind_input(var, *counting(evaluate_shape(var.type().shape, dims)));
    try {
      func.run();
    } catch (const InvalidArgument&) {
      return std::nullopt;
    }
    return std::exchange(result_, {});
  }

  Sizes bounds_;
  std::shared_ptr<ComputingGraph> graph_ = make_graph();
  SymbolVarArray inputs_;
  SymbolVar output_;
  HostTensorND result_;
  std::unique_ptr<AsyncExecutable> bounded_;
};

}  // namespace inlay::test

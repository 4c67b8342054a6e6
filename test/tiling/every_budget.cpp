#include "tiling/every_budget.h"

#include <cmath>

#include "inlay/core/dim_analysis.h"
#include "support/tensors.h"

namespace inlay::test {
namespace {

using Results = std::vector<std::vector<float>>;

class Runner {
 public:
  Runner(ComputingGraph& graph, const Subject& subject)
      : subject_(subject), fetched_(subject.outputs.size()) {
    ComputingGraph::OutputSpec callbacks;
    for (size_t i = 0; subject.uses_callbacks && i < fetched_.size(); ++i)
      callbacks.push_back(copy_to(subject.outputs[i], fetched_[i]));
    func_ = graph.compile(callbacks, {subject.uses_callbacks ? SymbolVarArray() : subject.outputs,
                                      subject.gives_up_inputs ? subject.inputs : SymbolVarArray()});
  }

  AsyncExecutable& func() { return *func_; }

  Results run(const Subject::Size& size) {
    DimValues dims;
    for (const auto& [name, value] : size) dims.set(name, value);
    uint32_t seed = 0;
    for (const SymbolVar input : subject_.inputs)
      func_->bind_input(input, *random_tensor(evaluate_shape(input.type().shape, dims), ++seed));
    for (const SymbolVar output : subject_.uses_callbacks ? SymbolVarArray() : subject_.outputs) {
      if (const std::optional<TensorShape> shape = func_->output_shape(output))
        func_->bind_output(output, HostTensorND({}, *shape));
    }
    func_->run();
    Results results;
    for (size_t i = 0; i < fetched_.size(); ++i)
      results.push_back(
          values_of(subject_.uses_callbacks ? fetched_[i] : func_->output(subject_.outputs[i])));
    return results;
  }

 private:
  const Subject& subject_;
  std::vector<HostTensorND> fetched_;
  std::unique_ptr<AsyncExecutable> func_;
};

void expect_close(const Results& actual, const Results& expected, double tolerance) {
  for (size_t output = 0; output < expected.size(); ++output) {
    ASSERT_EQ(actual[output].size(), expected[output].size());
    float largest = 1;
    for (const float value : expected[output])
      largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    for (size_t i = 0; i < expected[output].size(); ++i) {
      const float wanted = expected[output][i];
      const float found = actual[output][i];
      if (found == wanted || (std::isnan(found) && std::isnan(wanted))) continue;
      ASSERT_NEAR(found, wanted, tolerance * largest) << "element " << i << " of output " << output;
    }
  }
}

}  // namespace

Coverage& Coverage::operator+=(const Coverage& other) {
  further_sizes += other.further_sizes;
  skipped_sizes += other.skipped_sizes;
  budgets += other.budgets;
  skipped_budgets += other.skipped_budgets;
  with_loops += other.with_loops;
  return *this;
}

void Coverage::expect_few_skipped(double share_of_sizes, double share_of_budgets) const {
  const auto check = [](const std::string& what, size_t skipped, size_t all, double share) {
    const std::string count = std::to_string(skipped) + " of " + std::to_string(all);
    testing::Test::RecordProperty("skipped_" + what, count);
    EXPECT_LE(static_cast<double>(skipped), share * static_cast<double>(all))
        << count << " " << what << " were skipped";
  };
  check("sizes", skipped_sizes, further_sizes, share_of_sizes);
  check("budgets", skipped_budgets, budgets, share_of_budgets);
}

Coverage check_every_budget(ComputingGraph& graph, const Subject& subject) {
  graph.options().poison_dead_memory = true;
  graph.options().sweep = true;
  Runner plain(graph, subject);
  graph.options().sweep = false;
  std::map<size_t, Results> expected{{0, plain.run(subject.sizes[0])}};
  const std::vector<PlanSummary::TradeOff> sweep = plain.func().summary().sweep;
  Coverage coverage{.further_sizes = subject.sizes.size() - 1, .budgets = sweep.size()};
  for (size_t i = 1; i < subject.sizes.size(); ++i) {
    try {
      expected.emplace(i, plain.run(subject.sizes[i]));
    } catch (const InvalidArgument&) {
      ++coverage.skipped_sizes;
    }
  }

  for (const PlanSummary::TradeOff& offer : sweep) {
    if (offer.loops + offer.recomputed == 0) {
      ++coverage.skipped_budgets;
      continue;
    }
    SCOPED_TRACE("budget " + std::to_string(offer.arena_bytes));
    graph.options().memory_budget = offer.arena_bytes;
    Runner tiled(graph, subject);
    for (const auto& [index, results] : expected) {
      SCOPED_TRACE("size " + std::to_string(index));
      expect_close(tiled.run(subject.sizes[index]), results, subject.tolerance);
    }
    EXPECT_LE(tiled.func().arena_bytes(), offer.arena_bytes);
    coverage.with_loops += offer.loops > 0 ? 1 : 0;
  }
  graph.options().memory_budget.reset();
  return coverage;
}

}  // namespace inlay::test

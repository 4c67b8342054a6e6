// Random programs with branches, loops and data-dependent shapes, against plain C++.

#include <future>

#include "control/random_program.h"
#include "support/opencl.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

constexpr uint32_t kPrograms = 30;
constexpr size_t kFixedRows = 3;
constexpr int64_t kMostOpenRows = 6;

/// One program. Its input "a" has fixed rows, and "b" has "n".
class Trial {
 public:
  explicit Trial(uint32_t seed) : seed_(seed) {
    using Unbounded = opr::Input::Unbounded;
    const SymbolVar a = opr::Input::make(*graph_, dtype::Float32(), {kFixedRows, kColumns}, "a");
    const SymbolVar b = opr::Input::make(*graph_, dtype::Float32(), {Dim::symbol("n"), kColumns}, "b",
                                         seed % 3 == 0 ? Unbounded::kDynamic : Unbounded::kReplan);
    inputs_ = {{"a", a}, {"b", b}};
    for (const SymbolVar result : build_random_program(seed, {a, b}))
      outputs_.push_back({std::to_string(outputs_.size()), result});
    options().threads = 1;
    options().poison_dead_memory = true;
  }

  uint32_t seed() const { return seed_; }
  GraphOptions& options() { return graph_->options(); }
  void bound_rows() { options().max_dims["n"] = kMostOpenRows; }
  Session compile() { return graph_->compile_session(inputs_, outputs_); }

  /// Lowers one of the options to the size that its refusal names.
  void take_least(std::optional<size_t> GraphOptions::* size) {
    options().*size = 1;
    try {
      compile().arena_bytes();
    } catch (const NotEnoughMemory& refusal) {
      options().*size = refusal.needed_bytes();
    }
  }

  void check(Session& session) const {
    uint32_t data_seed = seed_;
    for (const size_t rows : {2, 2, 6, 1, 0, 2}) {
      const std::vector<Floats> inputs{random_whole_numbers(kFixedRows, ++data_seed),
                                       random_whole_numbers(rows, ++data_seed)};
      run_on(session, {{"a", tensor_of({kFixedRows, kColumns}, inputs[0])},
                       {"b", tensor_of({rows, kColumns}, inputs[1])}});
      const std::vector<Floats> expected = interpret_random_program(seed_, inputs);
      for (size_t i = 0; i < expected.size(); ++i) {
        const HostTensorND result = session.output(outputs_[i].name);
        ASSERT_EQ(values_of(result), expected[i]) << "output " << i << " with " << rows << " rows";
        ASSERT_EQ(result.shape(), TensorShape({expected[i].size() / kColumns, kColumns}));
      }
    }
  }

  void check() {
    Session session = compile();
    check(session);
  }

 private:
  uint32_t seed_;
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  std::vector<NamedVar> inputs_;
  std::vector<NamedVar> outputs_;
};

/// Each test has programs of its own, which start at `first_seed`.
void for_each_program(uint32_t first_seed, const std::function<void(Trial&)>& test) {
  for (uint32_t seed = first_seed; seed < first_seed + scaled_count(kPrograms); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    try {
      Trial trial(seed);
      test(trial);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST(RandomPrograms, ByDefault) {
  for_each_program(0, [](Trial& trial) {
    trial.options().poison_dead_memory = false;
    trial.check();
  });
}

TEST(RandomPrograms, WithPoisonedMemory) {
  for_each_program(100'000, [](Trial& trial) { trial.check(); });
}

TEST(RandomPrograms, WithoutFusion) {
  for_each_program(200'000, [](Trial& trial) {
    trial.options().enable_fusion = false;
    trial.check();
  });
}

TEST(RandomPrograms, WithOtherOptionsForMemory) {
  for_each_program(1'000'000, [](Trial& trial) {
    std::mt19937 random(trial.seed());
    const auto sometimes = [&] { return random() % 4 == 0; };
    GraphOptions& options = trial.options();
    options.force_dynamic_alloc = sometimes();
    options.force_output_dynamic_alloc = sometimes();
    options.seq_opt = {!sometimes(), !sometimes(), !sometimes(), !sometimes(), !sometimes()};
    if (sometimes()) options.allocator = Allocator::kIntervalColouring;
    if (sometimes()) options.weights = WeightEncoding::kFloat16;
    if (random() % 2 == 0) options.alignment = size_t{1} << random() % 10;
    if (sometimes()) options.plan_cache_size = 1;
    if (sometimes()) trial.bound_rows();
    trial.check();
  });
}

TEST(RandomPrograms, WithABoundedDim) {
  for_each_program(300'000, [](Trial& trial) {
    trial.bound_rows();
    trial.check();
  });
}

TEST(RandomPrograms, Lean) {
  for_each_program(400'000, [](Trial& trial) {
    trial.bound_rows();
    trial.options().lean = true;
    trial.check();
  });
}

TEST(RandomPrograms, AtTheLeastBudget) {
  for_each_program(500'000, [](Trial& trial) {
    trial.bound_rows();
    trial.take_least(&GraphOptions::memory_budget);
    trial.check();
  });
}

TEST(RandomPrograms, AtTheLeastMemoryLimit) {
  for_each_program(600'000, [](Trial& trial) {
    trial.bound_rows();
    trial.take_least(&GraphOptions::memory_limit);
    // The least limit has no room for tensors without a bound.
    if (!trial.compile().summary().process.bytes) trial.options().memory_limit.value() += 16 << 20;
    trial.check();
  });
}

TEST(RandomPrograms, ForkedOnTwoThreads) {
  for_each_program(700'000, [](Trial& trial) {
    trial.options().threads = 2;
    Session session = trial.compile();
    Session fork = session.fork();
    auto other = std::async(std::launch::async, [&] { trial.check(fork); });
    trial.check(session);
    other.get();
  });
}

TEST(RandomPrograms, OnTheSimulator) {
  for_each_program(800'000, [](Trial& trial) {
    trial.options().default_comp_node = CompNode::load("sim0");
    trial.check();
  });
}

TEST(SlowRandomPrograms, OnOpenCl) {
  SKIP_WITHOUT_NAMED_OPENCL();
  for_each_program(1'100'000, [](Trial& trial) {
    trial.options().default_comp_node = opencl_node();
    trial.check();
  });
}

TEST(RandomPrograms, FromASavedPlan) {
  const ScratchFolder folder;
  for_each_program(900'000, [&](Trial& trial) {
    trial.bound_rows();
    trial.options().for_saving = trial.seed() % 2 == 0;
    if (trial.seed() % 4 == 0) trial.take_least(&GraphOptions::memory_budget);
    trial.compile().save(folder.path("plan.inlay"));
    Session session = Session::load(folder.path("plan.inlay"), {.threads = 1});
    trial.check(session);
  });
}

}  // namespace
}  // namespace inlay::test

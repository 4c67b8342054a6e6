// Random graphs with state under random calls, against a session without state whose outputs are fed back.

#include "state/random_model.h"
#include "support/opencl.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

constexpr uint32_t kModels = 20;
constexpr int kCalls = 16;

/// Makes random calls on a session, and keeps by hand what its states must be.
class Driver {
 public:
  Driver(const RandomModel& model, Session& reference, Session session, uint32_t seed)
      : model_(model), reference_(reference), session_(std::move(session)), random_(seed) {
    start_again();
  }

  void make_calls() {
    for (int call = 0; call < kCalls && !testing::Test::HasFatalFailure(); ++call) {
      SCOPED_TRACE(testing::Message() << "call " << call);
      switch (below(14)) {
        case 0:
          session_.reset_state();
          start_again();
          break;
        case 1: cut(); break;
        case 2: set(model_.states[below(model_.states.size())]); break;
        case 3: fork(); break;
        case 4: fail_late(); break;
        case 5: give_too_many_rows(); break;
        default: run();
      }
      if (below(2) == 0) check_states();
    }
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  size_t rows_of(const HostTensorND& tensor) const { return tensor.shape(model_.row_axis); }

  HostTensorND matrix(size_t rows, size_t limit = 7) {
    HostTensorND tensor(CompNode::default_cpu(), model_.shape<TensorShape>(batch_, rows));
    // A period that no extent shares.
    Floats pattern(61);
    for (float& value : pattern) value = static_cast<float>(below(limit));
    for (size_t i = 0, count = tensor.shape().total_nr_elems(); i < count; i += pattern.size())
      std::copy_n(pattern.data(), std::min(pattern.size(), count - i), tensor.ptr<float>() + i);
    return tensor;
  }

  /// The batch may change here. A session learns it from "x".
  void start_again() {
    batch_ = model_.batch.value_or(1 + below(RandomModel::kMostBatch));
    for (const RandomModel::State& state : model_.states)
      kept_[state.input] = matrix(state.length.empty() ? RandomModel::kFixedRows : 0, 1);
    session_.bind_input("x", matrix(1));
  }

  Feed random_feed() {
    Feed feed{{"x", matrix(below(8) == 0 ? 0 : 1 + below(RandomModel::kMostNewRows))},
              {"count", tensor_of<int64_t>({}, {static_cast<int64_t>(below(4))})},
              {"at", tensor_of<int64_t>({1}, {0})}};
    for (size_t i = 0; i < RandomModel::kFlags; ++i)
      feed["flag" + std::to_string(i)] = tensor_of<bool>({}, {below(3) > 0});
    return feed;
  }

  void run() {
    const Feed feed = random_feed();
    for (const auto& [name, tensor] : kept_) reference_.bind_input(name, tensor);
    run_on(reference_, feed);
    if (std::ranges::any_of(model_.states, [&](const RandomModel::State& state) {
          return rows_of(reference_.output(state.output)) > RandomModel::kCapacity;
        })) {
      expect_error([&] { run_on(session_, feed); }, {"over its capacity"});
      check_states();
      return cut();
    }
    run_on(session_, feed);
    for (const Session::Port& port : session_.outputs())
      ASSERT_TRUE(bits_of(session_.output(port.name)) == bits_of(reference_.output(port.name))) << port.name;
    for (const RandomModel::State& state : model_.states)
      kept_[state.input] = HostTensorND().copy_from(reference_.output(state.output));
  }

  void give_too_many_rows() {
    Feed feed = random_feed();
    feed["x"] = matrix(RandomModel::kMostNewRows + 1);
    expect_error([&] { run_on(session_, feed); }, {"seq"});
    session_.bind_input("x", matrix(1));
  }

  /// Each state is then as it was, or says that it is lost.
  void fail_late() {
    Feed feed = random_feed();
    feed["at"] = tensor_of<int64_t>({1}, {1});
    EXPECT_THROW(run_on(session_, feed), InvalidArgument);
    for (const auto& [name, tensor] : kept_) {
      try {
        session_.state(name);
      } catch (const InvalidArgument&) {
        expect_error([&] { session_.run(); }, {"was lost"});
        session_.set_state(name, tensor);
      }
    }
    check_states();
  }

  size_t longest() const {
    size_t length = 0;
    for (const RandomModel::State& state : model_.states)
      length = std::max(length, state.length.empty() ? 0 : rows_of(kept_.at(state.input)));
    return length;
  }

  void cut() {
    if (longest() == 0) return;
    const size_t length = below(longest() + 1);
    session_.truncate_state(length);
    for (const RandomModel::State& state : model_.states) {
      HostTensorND& tensor = kept_[state.input];
      TensorLayout layout = tensor.layout();
      if (!state.length.empty()) layout[model_.row_axis] = std::min(length, rows_of(tensor));
      tensor = HostTensorND().copy_from(tensor.sub(layout));
    }
  }

  void set(const RandomModel::State& state) {
    kept_[state.input] =
        matrix(state.length.empty() ? RandomModel::kFixedRows : below(RandomModel::kCapacity + 1));
    session_.set_state(state.input, kept_[state.input]);
  }

  /// One of the two runs aside, and the other must not notice.
  void fork() {
    Session other = session_.fork();
    other.bind_input("x", matrix(1));
    if (below(2) == 0) std::swap(other, session_);
    Driver aside(*this, std::move(other));
    aside.run();
    aside.check_states();
  }

  Driver(const Driver& parent, Session session)
      : model_(parent.model_),
        reference_(parent.reference_),
        session_(std::move(session)),
        random_(parent.random_),
        batch_(parent.batch_),
        kept_(parent.kept_) {}

  static HostTensorND widened(const HostTensorND& tensor) {
    if (tensor.dtype() == dtype::Float32()) return tensor;
    const HostTensorND halves = HostTensorND().copy_from(tensor);
    HostTensorND wide(CompNode::default_cpu(), tensor.shape());
    if (!wide.empty()) {
      std::transform(reinterpret_cast<const Half*>(halves.raw_ptr()),
                     reinterpret_cast<const Half*>(halves.raw_ptr()) + wide.shape().total_nr_elems(),
                     wide.ptr<float>(), [](Half half) { return static_cast<float>(half); });
    }
    return wide;
  }

  void check_states() {
    ASSERT_EQ(session_.state_length(), longest());
    for (const auto& [name, tensor] : kept_) {
      const HostTensorND held = session_.state(name);
      ASSERT_EQ(held.shape().to_string(), tensor.shape().to_string()) << name;
      ASSERT_TRUE(bits_of(widened(held)) == bits_of(tensor)) << name;
    }
  }

  const RandomModel& model_;
  Session& reference_;
  Session session_;
  std::mt19937 random_;
  size_t batch_ = 1;
  Feed kept_;
};

class Trial {
 public:
  explicit Trial(uint32_t seed) : seed_(seed), model_(*graph_, seed) {
    options().threads = 1;
    options().max_dims = {{"seq", RandomModel::kMostNewRows}};
    if (!model_.batch) options().max_dims["batch"] = RandomModel::kMostBatch;
    for (const RandomModel::State& state : model_.states) {
      if (!state.length.empty()) options().max_dims[state.length] = RandomModel::kCapacity;
    }
    options().enable_fusion = false;
    reference_ = compile();
    options().enable_fusion = true;
    options().poison_dead_memory = true;
    options().state = {{"present.*", "past.*"}};
  }

  uint32_t seed() const { return seed_; }
  GraphOptions& options() { return graph_->options(); }
  Session compile() { return graph_->compile_session(model_.inputs, model_.outputs); }

  /// Lowers one of the options to the size that its refusal names.
  void take_least(std::optional<size_t> GraphOptions::* size) {
    options().*size = 1;
    try {
      compile().arena_bytes();
    } catch (const NotEnoughMemory& refusal) {
      options().*size = refusal.needed_bytes();
    }
  }

  void check(Session session) { Driver(model_, reference_.value(), std::move(session), seed_).make_calls(); }
  void check() { check(compile()); }

 private:
  uint32_t seed_;
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  RandomModel model_;
  std::optional<Session> reference_;
};

/// Each test has models of its own, which start at `first_seed`.
void for_each_model(uint32_t first_seed, const std::function<void(Trial&)>& test) {
  for (uint32_t seed = first_seed; seed < first_seed + scaled_count(kModels); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    try {
      Trial trial(seed);
      test(trial);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST(RandomState, ByDefault) {
  for_each_model(0, [](Trial& trial) {
    trial.options().poison_dead_memory = trial.seed() % 2 == 0;
    trial.check();
  });
}

TEST(RandomState, WithoutFusion) {
  for_each_model(100'000, [](Trial& trial) {
    trial.options().enable_fusion = false;
    trial.check();
  });
}

TEST(RandomState, WithOtherOptionsForMemory) {
  for_each_model(200'000, [](Trial& trial) {
    std::mt19937 random(trial.seed() + 1);
    const auto sometimes = [&] { return random() % 4 == 0; };
    GraphOptions& options = trial.options();
    options.force_dynamic_alloc = sometimes();
    options.force_output_dynamic_alloc = sometimes();
    options.seq_opt = {!sometimes(), !sometimes(), !sometimes(), !sometimes(), !sometimes()};
    if (sometimes()) options.allocator = Allocator::kIntervalColouring;
    if (sometimes()) options.alignment = size_t{1} << random() % 10;
    if (sometimes()) options.threads = 2;
    if (sometimes()) options.max_dims.erase("batch");
    trial.check();
  });
}

TEST(RandomState, AsFloat16) {
  for_each_model(300'000, [](Trial& trial) {
    trial.options().float16_state = true;
    trial.check();
  });
}

TEST(RandomState, LeanOrAtTheLeastBudget) {
  for_each_model(400'000, [](Trial& trial) {
    trial.options().lean = trial.seed() % 2 == 0;
    if (!trial.options().lean) trial.take_least(&GraphOptions::memory_budget);
    trial.check();
  });
}

TEST(RandomState, AtTheLeastMemoryLimit) {
  for_each_model(500'000, [](Trial& trial) {
    trial.take_least(&GraphOptions::memory_limit);
    // The least limit has no room for tensors without a bound.
    if (!trial.compile().summary().process.bytes) trial.options().memory_limit.value() += 32 << 20;
    trial.check();
  });
}

TEST(RandomState, OnTheSimulator) {
  for_each_model(600'000, [](Trial& trial) {
    trial.options().default_comp_node = CompNode::load("sim0");
    trial.check();
  });
}

TEST(SlowRandomState, OnOpenCl) {
  SKIP_WITHOUT_NAMED_OPENCL();
  for_each_model(800'000, [](Trial& trial) {
    trial.options().default_comp_node = opencl_node();
    trial.options().float16_state = trial.seed() % 4 == 0;
    trial.check();
  });
}

TEST(RandomState, FromASavedPlan) {
  const ScratchFolder folder;
  for_each_model(700'000, [&](Trial& trial) {
    trial.options().for_saving = trial.seed() % 2 == 0;
    trial.options().float16_state = trial.seed() % 5 == 0;
    trial.compile().save(folder.path("plan.inlay"));
    trial.check(Session::load(folder.path("plan.inlay"), {.threads = 1}));
  });
}

}  // namespace
}  // namespace inlay::test

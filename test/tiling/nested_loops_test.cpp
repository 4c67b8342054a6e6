// A loop over samples with loops in its body, so that a batch needs no more memory than one sample.

#include <cmath>

#include "inlay/core/dim_analysis.h"
#include "inlay/exec/loop.h"
#include "inlay/exec/verify.h"
#include "inlay/inlay.h"
#include "saved/plan_file.h"
#include "support/graphs.h"
#include "support/plan_bytes.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"
#include "support/test_scale.h"
#include "tiling/every_budget.h"
#include "tiling/random_network.h"
#include "tiling/window_operators.h"

namespace inlay::test {
namespace {

bool has_inner_loop(Session& session) {
  return session.schedule_text().find("in the inner loop") != std::string::npos;
}

/// The smallest plan that a budget can choose.
Session compile_smallest(ComputingGraph& graph, SymbolVar x, const SymbolVarArray& outputs) {
  std::vector<NamedVar> named;
  for (const SymbolVar output : outputs) named.push_back({"y" + std::to_string(named.size()), output});
  const auto compile = [&] { return graph.compile_session({{"x", x}}, named); };
  graph.options().sweep = true;
  const size_t least = compile().summary().sweep.back().arena_bytes;
  graph.options().sweep = false;
  graph.options().memory_budget = least;
  Session session = compile();
  graph.options().memory_budget.reset();
  return session;
}

class NestedLoops : public testing::Test {
 protected:
  static inline const Dim kBatch = Dim::symbol("batch");

  SymbolVar declare(Dims shape) { return opr::Input::make(*graph, dtype::Float32(), std::move(shape)); }
  SymbolVar weights(const TensorShape& shape, size_t summed) {
    const float scale = 2 / std::sqrt(static_cast<float>(summed));
    return opr::ImmutableTensor::make(*graph, *random_tensor(shape, ++seed_)) * scale;
  }
  SymbolVar conv(SymbolVar x, size_t channels, int64_t stride = 1) {
    const auto depth = static_cast<size_t>(x.type().shape[1].value());
    return opr::conv(x, weights({channels, depth, 3, 3}, 9 * depth), {},
                     {.window = {.strides = {stride, stride}, .pads_begin = {1, 1}, .pads_end = {1, 1}}});
  }
  SymbolVar dense(SymbolVar x, size_t columns) {
    const auto depth = static_cast<size_t>(x.type().shape.back().value());
    return opr::matmul(x, weights({depth, columns}, depth));
  }

  SymbolVar normalize(SymbolVar x) { return opr::layer_norm(x, weights({64}, 4), {}, {.axis = -1}); }

  SymbolVar residual_network(SymbolVar x) {
    x = opr::relu(conv(x, 8));
    x = x + conv(opr::relu(conv(x, 16)), 8);
    x = conv(x * opr::sigmoid(opr::global_average_pool(x)), 16, 2);
    return opr::global_average_pool(opr::relu(conv(x, 16)));
  }

  /// Its projections merge the samples with their tokens, as exported models do.
  SymbolVar transformer(SymbolVar x) {
    const Dims shape = x.type().shape;
    x = opr::tanh(x);
    for (int layer = 0; layer < 2; ++layer) {
      const SymbolVar rows = normalize(x).reshape({shape[0] * shape[1], 64});
      const auto project = [&] { return dense(rows, 64).reshape({shape[0], shape[1], 64}); };
      const SymbolVar mixed =
          opr::Attention::make({project(), project(), project()}, {.query_heads = 4, .key_heads = 4}).output;
      x = x + dense(mixed, 64);
      x = x + dense(opr::tanh(dense(normalize(x), 256)), 64);
    }
    return x;
  }

  size_t least_budget(SymbolVar x, SymbolVar y, int64_t batch) {
    graph->options().fixed_dims["batch"] = batch;
    const size_t least = compile_smallest(*graph, x, {y}).arena_bytes();
    graph->options().fixed_dims.erase("batch");
    return least;
  }

  /// Checks the results under every budget, and that the smallest plan has inner loops and can be saved.
  void check(SymbolVar x, SymbolVar y, const std::vector<Subject::Size>& sizes) {
    const Coverage coverage = check_every_budget(*graph, {{x}, {y}, sizes, 1e-4});
    EXPECT_EQ(coverage.skipped_sizes, 0U);
    Session original = compile_smallest(*graph, x, {y});
    EXPECT_TRUE(has_inner_loop(original));
    original.save(folder.path("plan.inlay"));
    Session loaded = Session::load(folder.path("plan.inlay"), {.threads = 1});
    EXPECT_EQ(loaded.schedule_text(), original.schedule_text());
    for (const Subject::Size& size : sizes) {
      DimValues dims;
      for (const auto& [name, value] : size) dims.set(name, value);
      expect_same_bits(original, loaded, {{"x", *random_tensor(evaluate_shape(x.type().shape, dims))}});
    }
  }

  /// The file of the smallest plan for three samples.
  std::string saved_plan(SymbolVar x, SymbolVar y) {
    graph->options().fixed_dims["batch"] = 3;
    compile_smallest(*graph, x, {y}).save(folder.path("plan.inlay"));
    return folder.read("plan.inlay");
  }

  static exec::Plan decode(const std::string& file) {
    const std::span<const uint8_t> schedule = bytes_from(file, header_of(file).schedule_offset);
    std::vector<exec::WeightPlace> places;
    return exec::decode_plan(std::vector(schedule.begin(), schedule.end()), {}, places).plan;
  }

  static const exec::Step& loop_step(const exec::Plan& plan) {
    return *std::ranges::find_if(plan.schedule.steps,
                                 [](const exec::Step& step) { return as<exec::LoopOp>(step.op) != nullptr; });
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  ScratchFolder folder;

 private:
  uint32_t seed_ = 0;
};

TEST_F(NestedLoops, ABatchOfImagesNeedsLittleMoreThanOne) {
  const SymbolVar x = declare({kBatch, 3, 512, 512});
  const SymbolVar y = residual_network(x);
  const size_t one = least_budget(x, y, 1);
  EXPECT_LT(one, 512 * 512 * sizeof(float));
  EXPECT_LE(least_budget(x, y, 256), 2 * one);
  graph->options().max_dims["batch"] = 256;
  EXPECT_LE(compile_smallest(*graph, x, {y}).arena_bytes(), 2 * one);
}

TEST_F(NestedLoops, ABatchOfSequencesNeedsLittleMoreThanOne) {
  const SymbolVar x = declare({kBatch, Dim::symbol("tokens"), 64});
  const SymbolVar y = transformer(x);
  graph->options().fixed_dims["tokens"] = 512;
  const size_t one = least_budget(x, y, 1);
  EXPECT_LE(least_budget(x, y, 256), 2 * one);
  graph->options().fixed_dims.clear();
  graph->options().max_dims = {{"batch", 256}, {"tokens", 512}};
  EXPECT_LE(compile_smallest(*graph, x, {y}).arena_bytes(), 2 * one);
}

TEST_F(NestedLoops, ABatchMayReadItsWeightsForEachSample) {
  const SymbolVar x = declare({kBatch, 512});
  const SymbolVar y = dense(opr::softmax(dense(opr::softmax(dense(x, 1024), 1), 1024), 1), 16);
  EXPECT_LE(least_budget(x, y, 256), 2 * least_budget(x, y, 1));
}

TEST_F(NestedLoops, ChangeNoImage) {
  const SymbolVar x = declare({kBatch, 3, Dim::symbol("height"), 20});
  graph->options().max_dims = {{"batch", 4}, {"height", 40}};
  check(x, residual_network(x),
        {{{"batch", 4}, {"height", 40}},
         {{"batch", 3}, {"height", 17}},
         {{"batch", 1}, {"height", 1}},
         {{"batch", 0}, {"height", 9}}});
}

TEST_F(NestedLoops, ChangeNoSequence) {
  const SymbolVar x = declare({kBatch, 48, 64});
  graph->options().max_dims["batch"] = 4;
  check(x, transformer(x), {{{"batch", 4}}, {{"batch", 3}}, {{"batch", 1}}});
}

TEST_F(NestedLoops, ChangeNoSequenceOfVaryingLength) {
  const SymbolVar x = declare({kBatch, Dim::symbol("tokens"), 64});
  graph->options().max_dims = {{"batch", 3}, {"tokens", 48}};
  check(x, transformer(x), {{{"batch", 3}, {"tokens", 48}}, {{"batch", 2}, {"tokens", 7}}});
}

TEST_F(NestedLoops, RunOnTheSimulator) {
  graph->options().default_comp_node = CompNode::load("sim0");
  const SymbolVar x = declare({3, 3, 32, 16});
  const SymbolVar y = residual_network(x);
  EXPECT_GT(check_every_budget(*graph, {{x}, {y}, {{}}}).with_loops, 0U);
  Session smallest = compile_smallest(*graph, x, {y});
  EXPECT_TRUE(has_inner_loop(smallest));
}

TEST_F(NestedLoops, StandOnBothSidesOfAStepThatMixesTheSamples) {
  const SymbolVar x = declare({6, 3, 64, 24});
  const SymbolVar features = conv(opr::relu(conv(opr::relu(conv(x, 32)), 32)), 1, 2);
  const SymbolVar mixed = opr::softmax(features, 0) - opr::Reduce::make(features, opr::Reduce::Mode::MEAN, 0);
  const SymbolVar y = opr::global_average_pool(conv(opr::relu(conv(mixed, 96)), 96));
  check(x, y, {{}});
  // One sample's widest tensor alone would be more.
  EXPECT_LT(compile_smallest(*graph, x, {y}).arena_bytes(), 96 * 32 * 12 * sizeof(float));
}

TEST_F(NestedLoops, SumOverTheBatchInTheOuterLoop) {
  const SymbolVar x = declare({5, 3, 40, 20});
  check(x, opr::Reduce::make(residual_network(x), opr::Reduce::Mode::MEAN, 0), {{}});
}

// Its kernel can be told where a tile lies on one axis only.
TEST_F(NestedLoops, LeaveAUsersOperatorToTheOuterLoop) {
  const SymbolVar x = declare({4, 3, 40, 20});
  const SymbolVar narrow = conv(opr::relu(conv(opr::relu(conv(x, 32)), 32)), 1);
  const SymbolVar summed = sum_windows({{narrow, InputWindow{0}}}, 4);
  const SymbolVar y = opr::global_average_pool(conv(opr::relu(conv(summed, 32)), 32));
  EXPECT_GT(check_every_budget(*graph, {{x}, {y}, {{}}}).with_loops, 0U);
  Session smallest = compile_smallest(*graph, x, {y});
  EXPECT_TRUE(has_inner_loop(smallest));
}

TEST_F(NestedLoops, TellWhichInputsEachKernelReadsAndHowOften) {
  const SymbolVar x = declare({kBatch, 3, 40, 20});
  const exec::Plan plan = decode(saved_plan(x, opr::global_max_pool(conv(opr::relu(conv(x, 16)), 16))));
  const exec::Step& step = loop_step(plan);
  VarTypes inputs;
  for (const ValueId id : step.inputs) inputs.push_back(plan.schedule.values[id].type);
  size_t convolutions = 0;
  exec::for_each_kernel_stage(as<exec::LoopOp>(step.op)->loop(), inputs, [&](const exec::KernelStage& found) {
    EXPECT_EQ(found.operands[0].shape[0], 3);
    EXPECT_EQ(found.most_calls, 3 * std::ssize(exec::list_tiles(found.stage)));
    EXPECT_EQ(found.inputs[0].size(), found.index == 0 ? 1U : 0U);
    if (found.stage.op->name() != "conv") return;
    ++convolutions;
    EXPECT_GT(found.most_calls, 3);
    ASSERT_FALSE(found.inputs[1].empty());
    for (const size_t input : found.inputs[1]) EXPECT_TRUE(plan.schedule.packing_of(step.inputs[input]));
  });
  EXPECT_EQ(convolutions, 2U);
}

class NestedLoopVerifier : public NestedLoops {
 protected:
  NestedLoopVerifier() {
    const SymbolVar x = declare({kBatch, 48, 64});
    const exec::Plan plan =
        decode(saved_plan(x, opr::Reduce::make(transformer(x), opr::Reduce::Mode::MAX, 1)));
    loop = as<exec::LoopOp>(loop_step(plan).op)->loop();
    exec::verify_loop(loop, "nest");
  }

  exec::Stage& first_stage(const std::function<bool(const exec::Stage&)>& suits) {
    return loop.stages.at(
        static_cast<size_t>(std::ranges::find_if(loop.stages, suits) - loop.stages.begin()));
  }
  exec::Stage& overwriting_stage() {
    return first_stage([](const exec::Stage& stage) { return stage.overwritten.has_value(); });
  }

  void expect_fault(const std::string& fault) {
    expect_error<InternalError>([&] { exec::verify_loop(loop, "nest"); }, {fault});
  }

  exec::Loop loop;
};

TEST_F(NestedLoopVerifier, FindsAnInnerLoopWithoutScratch) {
  --loop.ranges[loop.inner_loops.at(0).scratch].end_stage;
  expect_fault("too little scratch");
}

TEST_F(NestedLoopVerifier, FindsATileThatMayNotBeFull) {
  loop.stages[loop.inner_loops.at(0).end_stage() - 1].type.shape[0] = 1000;
  expect_fault("not full");
}

TEST_F(NestedLoopVerifier, FindsAResultThatNoLoopHolds) {
  first_stage([](const exec::Stage& stage) {
    return stage.result == exec::StageResult::kInInnerLoop;
  }).result = exec::StageResult::kWhole;
  expect_fault("not written where it is held");
}

TEST_F(NestedLoopVerifier, FindsABufferThatEndsWithinAnInnerLoop) {
  const exec::InnerLoop& inner = loop.inner_loops.at(0);
  const exec::Stage& read = first_stage([&](const exec::Stage& stage) {
    return stage.line_buffer && loop.ranges[*stage.line_buffer].end_stage == inner.end_stage();
  });
  --loop.ranges[*read.line_buffer].end_stage;
  expect_fault("while others have its buffer");
}

TEST_F(NestedLoopVerifier, FindsAFaultInAnInnerLoop) {
  loop.inner_loops.at(0).loop.stages.at(0).timing.produced.in_first_round[0] -= 1024;
  expect_fault("is unsafe");
}

TEST_F(NestedLoopVerifier, FindsAnOverwriteThatIsNotDeclared) {
  overwriting_stage().overwritten.reset();
  expect_fault("overlaps");
}

TEST_F(NestedLoopVerifier, FindsAnOverwriteThatIsNotOffered) {
  for (exec::Stage::Operand& operand : overwriting_stage().operands) operand.may_be_overwritten = false;
  for (exec::InnerLoop& inner : loop.inner_loops) inner.loop.overwrites.clear();
  expect_fault("still read");
}

TEST_F(NestedLoopVerifier, FindsAnOverwriteAtAnotherPlace) {
  loop.ranges[overwriting_stage().line_buffer.value()].offset += 64;
  expect_fault("does not lie over");
}

using SlowNestedLoops = NestedLoops;

TEST_F(SlowNestedLoops, ADamagedFileIsRefusedOrRuns) {
  const SymbolVar x = declare({kBatch, 3, 16, 8});
  const std::string file = saved_plan(x, residual_network(x));
  ASSERT_FALSE(as<exec::LoopOp>(loop_step(decode(file)).op)->loop().inner_loops.empty());
  const HostTensorND images = *random_tensor({3, 3, 16, 8});
  const size_t first = header_of(file).schedule_offset;
  std::mt19937 random(1);
  const uint32_t count = scaled_count(1000);
  uint32_t refusals = 0;
  for (uint32_t trial = 0; trial < count; ++trial) {
    std::string damaged = file;
    // Most numbers in a schedule are small, and start at a multiple of four bytes.
    char& byte = damaged[first + random() % (file.size() - first) / 4 * 4];
    byte = static_cast<char>(byte + (random() % 2 == 0 ? 1 : -1));
    folder.write("damaged.inlay", resealed(damaged));
    try {
      Session loaded = Session::load(folder.path("damaged.inlay"), {.threads = 1});
      run_on(loaded, {{"x", images}});
    } catch (const Error&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, count / 4);
}

/// The random networks of `random_networks_test.cpp`, always on a batch.
void check_random_batches(uint32_t usual_count) {
  const uint32_t count = scaled_count(usual_count);
  uint32_t nested = 0;
  for (uint32_t seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const std::shared_ptr<ComputingGraph> graph = make_graph();
    const RandomNetwork network(*graph, 5000 + seed);
    const int64_t height = network.size().extent(2);
    const int64_t width = network.size().extent(3);
    Subject subject{{network.input()},
                    network.outputs(),
                    {{{"batch", 2 + seed % 3}, {"height", height}, {"width", width}}}};
    graph->options().enable_fusion = seed % 5 != 4;
    const bool is_bounded = seed % 2 == 1;
    (is_bounded ? graph->options().max_dims : graph->options().fixed_dims) = subject.sizes[0];
    if (is_bounded)
      subject.sizes.push_back({{"batch", 1 + seed % 3}, {"height", height - 1}, {"width", width}});
    check_every_budget(*graph, subject);
    Session smallest = compile_smallest(*graph, network.input(), network.outputs());
    nested += has_inner_loop(smallest) ? 1 : 0;
  }
  EXPECT_GE(nested, count / 2);
}

TEST(RandomBatches, NestedLoopsChangeNoResult) { check_random_batches(4); }
TEST(SlowRandomBatches, NestedLoopsChangeNoResult) { check_random_batches(40); }

}  // namespace
}  // namespace inlay::test

// A saved plan does what the session that wrote it does, bit for bit.

#include <hwy/targets.h>

#include "exec/fixture.h"
#include "inlay/exec/loop.h"
#include "inlay/opr/extern_call.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/reduce.h"

namespace inlay::test {
namespace {

Feed noise(size_t rows) { return {{"x", *random_tensor({2, rows, 12})}}; }

TEST_F(SavedPlan, KeepsFixedShapesAndItsFigures) {
  Session original = compile_sample(9);
  Session loaded = save_and_load(original);
  EXPECT_TRUE(Session::is_saved_plan(file));
  EXPECT_EQ(loaded.arena_bytes(), original.arena_bytes());
  EXPECT_EQ(loaded.summary().weight_bytes, original.summary().weight_bytes);
  EXPECT_EQ(loaded.summary().no_reuse_bytes, original.summary().no_reuse_bytes);
  EXPECT_EQ(to_string(loaded.outputs().at(0).shape), to_string(Dims{1, 5, 9, 7}));
  expect_same_bits(original, loaded, noise(9));
  expect_error([&] { run_on(loaded, noise(8)); }, {"must be 9"});
}

TEST_F(SavedPlan, FixesADimWithoutABoundAtItsPresentValue) {
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {2, Dim::symbol("rows"), 12}, {},
                                       opr::Input::Unbounded::kReplan);
  Session original = graph->compile_session({{"x", x}}, {{"y", opr::tanh(x)}});
  run_on(original, noise(5));
  Session loaded = save_and_load(original);
  EXPECT_EQ(loaded.fixed_dims().at("rows"), 5);
  expect_same_bits(original, loaded, noise(5));
  EXPECT_THROW(run_on(loaded, noise(6)), InvalidArgument);
}

TEST_F(SavedPlan, ServesEverySizeUpToItsBound) {
  Session original = compile_bounded_sample();
  Session loaded = save_and_load(original);
  EXPECT_EQ(loaded.max_dims(), original.max_dims());
  expect_error([&] { run_on(loaded, noise(Sample::kMostRows + 1)); }, {"rows", "above its bound of 48"});
  for (const size_t rows : {7, 48, 1}) expect_same_bits(original, loaded, noise(rows));
  EXPECT_EQ(loaded.plan_count(), 1U);
}

TEST_F(SavedPlan, KeepsTheLoopsOfABudget) {
  Session original = compile_tiled_sample();
  Session loaded = save_and_load(original);
  EXPECT_GT(loaded.summary().trade_off.loops, 0U);
  EXPECT_LE(loaded.arena_bytes(), graph->options().memory_budget.value());
  for (const size_t rows : {48, 1, 13}) expect_same_bits(original, loaded, noise(rows));
}

TEST_F(SavedPlan, KeepsWeightsThatALoopReadsInTiles) {
  const SymbolVar x = declare({64, 8});
  const SymbolVar wide = opr::softmax(opr::matmul(x, weights({8, 1024})), 0);
  graph->options().memory_budget = 16 << 10;
  Session original =
      graph->compile_session({{"x", x}}, {{"y", opr::Reduce::make(wide, opr::Reduce::Mode::MAX, 0)}});
  std::vector<exec::WeightPlace> places;
  const exec::PlanContents contents = decode(saved_bytes(original), places);
  size_t tiles = 0;
  for (const exec::Step& step : contents.plan.schedule.steps) {
    if (const auto* op = dynamic_cast<const exec::LoopOp*>(step.op.get())) {
      for (const exec::Stage& stage : op->loop().stages) tiles += stage.packed_tiles.size();
    }
  }
  EXPECT_GT(tiles, 1U);
  Session loaded = save_and_load(original);
  expect_same_bits(original, loaded, {{"x", *random_tensor({64, 8}, 2)}});
}

TEST_F(SavedPlan, RunsShapesThatDependOnData) {
  const SymbolVar x = declare({4});
  Session original = graph->compile_session({{"x", x}}, {{"y", opr::nonzero(x) * 10}});
  Session loaded = save_and_load(original);
  for (const Floats& values : {Floats{1, 2, 3, 4}, Floats{0, 0, 0, 0}, Floats{0, 5, 0, 6}})
    expect_same_bits(original, loaded, {{"x", tensor_of({4}, values)}});
  EXPECT_FALSE(loaded.output_shape("y").has_value());
  EXPECT_EQ(values_of<int64_t>(loaded.output("y")), (std::vector<int64_t>{10, 30}));

  loaded.bind_output("y", tensor_of<int64_t>({1}, {0}));
  expect_error<NotEnoughMemory>([&] { loaded.run(); }, {"'y'", "needs 16 bytes"});
}

TEST_F(SavedPlan, KeepsUnusualInputsAndOutputs) {
  const SymbolVar x = declare({3});
  const SymbolVar y = x * 2;
  Session original = graph->compile_session(
      {{"unneeded", declare({5})}, {"x", x}},
      {{"y", y}, {"y again", y}, {"constant", constant(tensor_of({2}, Floats{7, 8}))}, {"x itself", x}});
  Session loaded = save_and_load(original);
  ASSERT_EQ(loaded.inputs().size(), 2U);
  EXPECT_EQ(loaded.inputs()[0].name, "unneeded");
  expect_same_bits(original, loaded, {{"x", *counting({3})}});
  EXPECT_EQ(values_of(loaded.output("constant")), (Floats{7, 8}));

  const HostTensorND first = *counting({3});
  const HostTensorND second = *counting({3});
  loaded.bind_output("y", first);
  loaded.bind_output("y again", second);
  run_on(loaded, {{"unneeded", *counting({5})}});
  EXPECT_EQ(values_of(first), (Floats{0, 2, 4}));
  EXPECT_EQ(values_of(second), (Floats{0, 2, 4}));
}

TEST_F(SavedPlan, IsWrittenWithTheSameBytesAgain) {
  for (const bool is_tiled : {false, true}) {
    Session original = is_tiled ? compile_tiled_sample() : compile_sample(9);
    const std::string bytes = saved_bytes(original);
    run_on(original, noise(9));
    EXPECT_TRUE(saved_bytes(original) == bytes) << "after a run; tiled: " << is_tiled;
    Session loaded = save_and_load(original);
    EXPECT_TRUE(saved_bytes(loaded) == bytes) << "after a load; tiled: " << is_tiled;
  }
}

TEST_F(SavedPlan, HasForksThatKeepTheirOwnResultsAndOutliveIt) {
  Session original = compile_bounded_sample();
  std::optional<Session> loaded = save_and_load(original);
  Session fork = loaded->fork();
  run_on(*loaded, noise(6));
  const std::string before = bits_of(loaded->output("y"));
  expect_same_bits(original, fork, noise(11));
  EXPECT_TRUE(bits_of(loaded->output("y")) == before);
  loaded.reset();
  expect_same_bits(original, fork, noise(3));
}

TEST_F(SavedPlan, RunsInTheCallersArena) {
  Session original = compile_sample(9);
  original.save(file);
  const PlanSummary::Arena arena = original.summary().arenas.at(0);
  std::vector<uint8_t> memory(arena.bytes + arena.alignment);
  void* block = memory.data();
  size_t room = memory.size();
  ASSERT_NE(std::align(arena.alignment, arena.bytes, block, room), nullptr);
  Session loaded = load(file);
  EXPECT_THROW(loaded.set_arena(arena.comp_node, block, arena.bytes - 1), Error);
  loaded.set_arena(arena.comp_node, block, arena.bytes);
  expect_same_bits(original, loaded, noise(9));
  EXPECT_LT(std::ranges::count(memory, 0), std::ssize(memory));
}

TEST_F(SavedPlan, RefusesAnOutputBufferThatIsTooSmall) {
  Session original = compile_bounded_sample();
  Session loaded = save_and_load(original);
  const HostTensorND buffer = *counting({1, 5, 4, 7});
  loaded.bind_output("y", buffer);
  expect_error<NotEnoughMemory>([&] { run_on(loaded, noise(5)); }, {"'y'", "needs 700 bytes", "has 560"});
  expect_same_bits(original, loaded, noise(4));
  EXPECT_EQ(values_of(buffer), values_of(original.output("y")));
}

void scale(const DeviceTensorND& input, int factor, const DeviceTensorND& output) {
  for (size_t i = 0; i < input.shape().total_nr_elems(); ++i)
    output.ptr<float>()[i] = input.ptr<float>()[i] * static_cast<float>(factor);
}

class Scale final : public CustomOperator {
 public:
  explicit Scale(int factor) : factor_(factor) {}
  std::string_view name() const override { return "scale"; }
  std::optional<std::string> parameters() const override { return std::to_string(factor_); }
  VarTypes infer(InferContext& context) const override {
    return {{context.input(0).dtype, context.input(0).shape}};
  }
  void execute(KernelContext& context) const override { scale(context.input(0), factor_, context.output(0)); }

 private:
  int factor_;
};

TEST_F(SavedPlan, FindsUsersOperatorsByNameAndParameters) {
  const SymbolVar x = declare({3});
  const SymbolVar y = inlay::apply(std::make_shared<Scale>(3), {x})[0];
  graph->compile_session({{"x", x}}, {{"y", y}}).save(file);
  LoadOptions options{.threads = 1, .operators = {std::make_shared<Scale>(2)}};
  expect_error<Unsupported>([&] { Session::load(file, options); }, {"'scale'", "'3'", "LoadOptions"});
  options.operators.push_back(std::make_shared<Scale>(3));
  Session loaded = Session::load(file, options);
  run_on(loaded, {{"x", *counting({3})}});
  EXPECT_EQ(values_of(loaded.output("y")), (Floats{0, 3, 6}));
}

TEST_F(SavedPlan, FindsExternFunctionsByName) {
  const auto times = [](int factor) {
    return [factor](auto inputs, auto outputs) { scale(*inputs[0], factor, *outputs[0]); };
  };
  register_extern_function("known_function", times(2));
  const SymbolVar x = declare({3});
  const SymbolVar y = opr::ExternCall::make("known_function", {x}, {x.type()})[0].rename("y");
  Session original = graph->compile_session({{"x", x}}, {{"y", y}});
  std::string bytes = saved_bytes(original);

  register_extern_function("known_function", times(5));
  Session loaded = save_and_load(original);
  run_on(loaded, {{"x", *counting({3})}});
  EXPECT_EQ(values_of(loaded.output("y")), (Floats{0, 5, 10}));

  // A function cannot be taken out of the registry, so the file gets another name.
  for (size_t place = 0; (place = bytes.find("known_function")) != std::string::npos;)
    bytes.replace(place, 5, "other");
  expect_error<Unsupported>([&] { load(folder.write("other", resealed(bytes))); }, {"other_function"});
}

TEST_F(SavedPlan, IsNotWrittenIfItCouldNotBeLoaded) {
  const SymbolVar x = declare({3});
  const auto save = [&](SymbolVar y) { graph->compile_session({{"x", x}}, {{"y", y}}).save(file); };
  expect_error<Unsupported>([&] { save(x + opr::SharedDeviceTensor::make(*graph, *counting({3}))); },
                            {"shared tensor"});
  expect_error([&] { save(x + declare({3})); }, {"needs a name"});
  const ExternFunction nameless = [](auto, auto) {};
  expect_error<Error>([&] { save(opr::ExternCall::make(nameless, {x}, {x.type()})[0]); }, {"by name"});
  EXPECT_TRUE(folder.list().empty());
}

TEST_F(SavedPlan, NoticesThatItsFileHasChanged) {
  Session original = compile_sample(9);
  for (const bool has_run : {false, true}) {
    Session loaded = save_and_load(original);
    if (has_run) run_on(loaded, noise(9));
    std::filesystem::resize_file(file, 64);
    expect_error([&] { run_on(loaded, noise(9)); }, {"plan.inlay", "has changed"});
  }
}

/// Has kernels use one of Highway's targets while it lives.
class ScopedTarget {
 public:
  explicit ScopedTarget(int64_t target) { hwy::SetSupportedTargetsForTest(target | HWY_STATIC_TARGET); }
  ScopedTarget(const ScopedTarget&) = delete;
  ScopedTarget& operator=(const ScopedTarget&) = delete;
  ~ScopedTarget() { hwy::SetSupportedTargetsForTest(0); }
};

TEST_F(SavedPlan, RunsUnderEveryVectorTargetWhicheverWroteIt) {
  std::vector<int64_t> targets{HWY_AVX3, HWY_AVX2, HWY_SSE4, HWY_NEON, HWY_STATIC_TARGET};
  std::erase_if(targets, [](int64_t target) { return (hwy::SupportedTargets() & target) == 0; });
  ASSERT_FALSE(targets.empty());
  for (const int64_t writer : targets) {
    {
      const ScopedTarget scope(writer);
      compile_sample(5).save(file);
    }
    for (const int64_t reader : targets) {
      SCOPED_TRACE(std::string(hwy::TargetName(writer)) + " to " + hwy::TargetName(reader));
      const ScopedTarget scope(reader);
      Session original = compile_sample(5);
      Session loaded = load(file);
      expect_same_bits(original, loaded, noise(5));
    }
  }
}

}  // namespace
}  // namespace inlay::test

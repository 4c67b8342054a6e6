#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <limits>

#include "inlay/onnx/tensor_files.h"
#include "inlay/report/wording.h"
#include "model_command.h"
#include "support/tensors.h"
#include "terminal.h"

namespace inlay::test {
namespace {

using PlanCommand = ModelCommand;
using RunCommand = ModelCommand;

TEST_F(PlanCommand, ReportsThePlanAsJsonAndAsText) {
  write_model(kPowers);
  const nlohmann::json plan = answer("plan", {"--dim", "n=16"});
  EXPECT_EQ(plan["arena_bytes"], 2048);
  EXPECT_EQ(plan["arenas"][0]["comp_node"], "cpu0");
  EXPECT_EQ(plan["arenas"][0]["bytes"], 2048);
  EXPECT_EQ(plan["lower_bound_bytes"], 2048);
  EXPECT_EQ(plan["no_reuse_bytes"], 3072);
  EXPECT_EQ(plan["weight_bytes"], 0);
  EXPECT_EQ(plan["io_bytes"], 2048);
  EXPECT_EQ(plan["dynamic_tensors"], 0);
  EXPECT_GT(plan["plan_ms"], 0);
  EXPECT_TRUE(mentions(call("plan", {"--dim", "n=16"}).out, "2.00 KiB  (2,048 bytes)\n  It is at the lower"));
}

TEST_F(PlanCommand, FollowsTheFlags) {
  write_model(kPowers);
  EXPECT_EQ(answer("plan", {"--max", "n=16"})["arena_bytes"], 2048);
  EXPECT_EQ(answer("plan", {"--max", "n=32", "--dim", "n=16", "--threads", "1"})["arena_bytes"], 2048);
  EXPECT_EQ(answer("plan", {"--dim", "n=16", "--no-reuse"})["arena_bytes"], 3072);
  const nlohmann::json on_device = answer("plan", {"--dim", "n=16", "--device", "sim0"});
  EXPECT_EQ(on_device["arenas"].back()["comp_node"], "sim0");
  EXPECT_EQ(on_device["arena_bytes"], 3072) << "the input's copy is in the device's arena";
}

TEST_F(PlanCommand, KeepsTheFilesOrderIfAsked) {
  write_model(R"((float[64, 1] u, float[1, 64] v, float[64, 1] w) => (float[64, 1] y) {
    a = MatMul(u, v)  b = MatMul(w, v)  c = MatMul(a, w)  d = MatMul(b, u)  y = Add(c, d) })");
  constexpr int kTwoSquares = 2 * 64 * 64 * 4;
  EXPECT_GE(answer("plan", {"--order", "file"})["arena_bytes"], kTwoSquares);
  EXPECT_LT(answer("plan", {})["arena_bytes"], kTwoSquares);
}

TEST_F(PlanCommand, TurnsOffOneTechnique) {
  write_model(R"((float[16] x) => (float[32] y) { a = Exp(x)  b = Tanh(x)  y = Concat<axis = 0>(a, b) })");
  EXPECT_EQ(answer("plan", {})["arena_bytes"], 0);
  EXPECT_EQ(answer("plan", {"--disable", "search"})["arena_bytes"], 0);
  EXPECT_EQ(answer("plan", {"--disable", "search", "--disable", "concat"})["arena_bytes"], 128);
}

TEST_F(PlanCommand, WritesACsvThatPackReads) {
  write_model(kPowers);
  const nlohmann::json plan = answer("plan", {"--dim", "n=25", "--csv", folder_.path("plan.csv")});
  const nlohmann::json packed = run_inlay({"pack", folder_.path("plan.csv"), "--json"}).json();
  EXPECT_GT(plan["arena_bytes"], 0);
  EXPECT_EQ(packed["height"], plan["arena_bytes"]);
}

TEST_F(PlanCommand, MeetsTheLeastBudgetOfItsSweepAndRefusesLess) {
  write_model(kWideMiddle);
  const nlohmann::json sweep = answer("plan", {"--sweep"})["sweep"];
  ASSERT_GT(sweep.size(), 1U);
  EXPECT_EQ(sweep.front()["arena_bytes"], 2048 * 64 * 4);
  const int64_t least = sweep.back()["arena_bytes"];
  for (const char* command : {"plan", "run"}) {
    EXPECT_EQ(answer(command, {"--budget", std::to_string(least)})["trade_off"], sweep.back());
    EXPECT_EQ(answer(command, {"--budget", std::to_string(least - 1)}, 1)["needed_bytes"], least);
  }
  EXPECT_FALSE(answer("plan", {"--budget", "512KiB"}).contains("trade_off"));
}

TEST_F(PlanCommand, SaysWhatLeanWouldNeed) {
  write_model(kWideMiddle);
  const size_t lean = answer("plan", {"--lean"})["arena_bytes"];
  EXPECT_TRUE(mentions(call("plan", {}).out, "--lean would need " + report::rounded_bytes(lean)));
  EXPECT_FALSE(mentions(call("plan", {"--lean"}).out, "would need"));
}

TEST_F(PlanCommand, SaysWhichDimIsResponsible) {
  write_model(
      R"((float[n, k] x, float[k, n] w) => (float[n, k] y) { square = MatMul(x, w)  y = MatMul(square, x) })");
  Words flags = {"--max", "n=64", "--dim", "k=8"};
  const std::string text = call("plan", flags).out;
  EXPECT_TRUE(mentions(text, "  --max n=32 would need 4.00 KiB (25%).\n"));
  EXPECT_FALSE(mentions(text, "--dim k"));
  flags.emplace_back("--no-advice");
  EXPECT_FALSE(mentions(call("plan", flags).out, "What would help"));
}

TEST_F(PlanCommand, AdvisesNoSizeThatTheModelRefuses) {
  write_model(R"((float[n, n] x, float[16, 1] w) => (float[n, 1] y) { a = MatMul(x, x)  y = MatMul(a, w) })");
  const CommandResult result = call("plan", {"--dim", "n=16"});
  EXPECT_EQ(result.status, 0);
  EXPECT_FALSE(mentions(result.out, "n=8"));
}

TEST_F(PlanCommand, NamesTheFirstDynamicTensor) {
  write_model("(float x) => (float[k] y) { found = Range(x, x, x)  y = Neg(found) }");
  EXPECT_TRUE(mentions(call("plan", {}).out, "'found' (step 1, range) is the first tensor outside the plan"));
}

TEST_F(PlanCommand, WritesAPageWithEachTensorsStory) {
  write_model(
      R"((float[n, n] x) => (float[n, n] y) { a = MatMul(x, x)  b = Exp(a)  c = Transpose(b)  y = MatMul(c, b) })");
  answer("plan", {"--dim", "n=16", "--disable", "fusion", "--html", folder_.path("plan.html")});
  const std::string page = folder_.read("plan.html");
  EXPECT_TRUE(page.starts_with("<!DOCTYPE html>"));
  for (const char* part : {R"json("a","type":"float32 (16, 16)","step":1,"kind":"own","readers":[2])json",
                           R"("step":2,"kind":"in_place","readers":[3,4])",
                           R"("step":3,"kind":"view","readers":[4])", "--dim n=8 would need 256 B"}) {
    EXPECT_NE(page.find(part), std::string::npos) << part;
  }
}

TEST_F(PlanCommand, NeedsNoWeightFileButRunDoes) {
  ::onnx::ModelProto model = parse_model("(float[1, 64] x) => (float[1, 64] y) { y = MatMul(x, w) }");
  ::onnx::TensorProto& weights = *model.mutable_graph()->add_initializer();
  weights.set_name("w");
  weights.set_data_type(::onnx::TensorProto::FLOAT);
  for (const int extent : {64, 64}) weights.add_dims(extent);
  weights.set_data_location(::onnx::TensorProto::EXTERNAL);
  auto& location = *weights.add_external_data();
  location.set_key("location");
  location.set_value("absent.bin");
  write_model(model);
  EXPECT_EQ(answer("plan", {})["weight_bytes"], 64 * 64 * 4);
  expect_refusal("run", {}, "absent.bin");
}

TEST_F(PlanCommand, SaysNoToAPlanOverTheDevicesCapacity) {
  write_model(kPowers);
  const nlohmann::json refusal = answer("plan", {"--dim", "n=65536", "--device", "sim0"}, 1);
  EXPECT_EQ(refusal["needed_bytes"], int64_t{3} * 65536 * 65536 * 4);
}

TEST_F(PlanCommand, NamesTheCauseOfBadUsage) {
  write_model("(float[batch, seq] x) => (float[batch, seq] y) { y = Relu(x) }");
  const std::pair<Words, std::string> cases[] = {
      {{}, "no value for the dims 'batch', 'seq': add --dim batch=N --dim seq=N"},
      {{"--max", "batch=1"}, "--dim seq=N"},
      {{"--dim", "btach=1"}, "no dim 'btach'; did you mean 'batch'?"},
      {{"--dim", "sequence_length=1"}, "did you mean 'seq'?"},
      {{"--dim", "batch=1,seq=2"}, "give each dim a --dim of its own"},
      {{"--dim", "batch=1", "seq=2"}, "as in: --dim seq=2"},
      {{"--disable", "fuson"}, "--disable: there is no technique 'fuson'; did you mean 'fusion'?"},
      {{"--disable", "magic"}, "there are 'search', 'views'"},
      {{"--budget", "lots"}, "--budget: 'lots' is not a size"},
      {{"--html", folder_.path("no/plan.html")}, "cannot write"},
      {{"--max", "len=1"}, "--max: the model has no dim 'len'; it has 'batch', 'seq'"},
      {{"--dim", "batch"}, "--dim: 'batch' is not NAME=N"},
      {{"--dim", "batch=-1"}, "'-1' is not a whole number"},
      {{"--dim", "batch=1.5"}, "'1.5' is not a whole number"},
      {{"--max", "batch=99999999999999999999"}, "is not a whole number"},
      {{"--dim", "batch=1", "--dim", "batch=2"}, "'batch' is given as both 1 and 2"},
      {{"--dim", "batch=9", "--max", "batch=8"}, "--dim batch=9 is over --max batch=8"},
      {{"--dim", "batch=4000000000", "--dim", "seq=4000000000"}, "bits"},
      {{"--threads", "0"}, "--threads: '0'"},
      {{"--order", "any"}, "--order: 'any'"},
      {{"--device", "gpu99"}, "gpu99"},
      {{"--csv", folder_.path("no/plan.csv")}, "cannot write"},
  };
  for (const auto& [flags, cause] : cases) expect_refusal("plan", flags, cause);
}

TEST_F(PlanCommand, TellsABadFileFromAMissingOperator) {
  expect_refusal("plan", {}, "m.onnx");
  folder_.write("m.onnx", "not a model");
  expect_refusal("plan", {}, "m.onnx");
  write_model("(float[2] x) => (float[2] y) { t = Frobnicate(x)  y = Twiddle(t) }");
  for (const char* name : {"Frobnicate", "Twiddle"}) expect_refusal("plan", {}, name, 3);
}

TEST_F(RunCommand, ProfilesEachKernelAtTheRunsOwnSize) {
  write_model("(float[n] x) => (float[1] y) { e = Exp(x)  y = MatMul(e, x) }");
  const CommandResult result = call("run", {"--max", "n=1000", "--data", write_set("set", {{1, 2, 3}}),
                                            "--repeat", "2", "--profile", folder_.path("trace.json")});
  EXPECT_TRUE(mentions(result.out, "The costliest of 2 kernels"));
  EXPECT_TRUE(mentions(result.out, "GFLOP/s  matmul: y"));
  EXPECT_TRUE(mentions(result.out, "GB/s  exp: e"));
  const nlohmann::json events = nlohmann::json::parse(folder_.read("trace.json"))["traceEvents"];
  ASSERT_EQ(events.size(), 5U);
  EXPECT_EQ(events[0]["args"]["name"], "cpu0");
  EXPECT_EQ(events[1]["args"]["bytes"], 24);
  EXPECT_EQ(events[2]["args"]["flops"], 6);
  EXPECT_GE(events[2]["ts"], events[1]["ts"].get<double>() + events[1]["dur"].get<double>());
  expect_refusal("run", {"--dim", "n=1", "--profile", folder_.path("missing/trace.json")},
                 "missing/trace.json");
}

TEST_F(RunCommand, ComparesSeveralSetsAndCountsPlans) {
  write_model(kDifference);
  Words flags = {"--data", write_set("two", {{5, 7}, {1, 2}}, {{4, 5}}),
                 "--data", write_set("one", {{3}, {1}}, {{2}}),
                 "--data", folder_.path("two"),
                 save_};
  const nlohmann::json result = answer("run", flags);
  EXPECT_EQ(result["matches"], true);
  EXPECT_EQ(result["plans"], 2);
  EXPECT_EQ(result["io_bytes"], 24) << "the plan is the first set's";
  EXPECT_GT(result["median_ms"], 0);
  EXPECT_EQ(saved("1/output_0"), Floats{2});
  EXPECT_EQ(saved("2/output_0"), (Floats{4, 5}));

  flags.insert(flags.end(), {"--max", "n=8", "--repeat", "3"});
  EXPECT_EQ(answer("run", flags)["plans"], 1);
  EXPECT_TRUE(mentions(call("run", flags).out, "Ran 3 sets with 1 plan."));
  flags.insert(flags.end(), {"--device", "sim0"});
  EXPECT_EQ(answer("run", flags)["matches"], true);
}

TEST_F(RunCommand, SaysNoWhenAnyOutputIsOffByMoreThanTheTolerance) {
  write_model(kDifference);
  Words flags = {"--data", write_set("off", {{100, 1}, {0, 0}}, {{100, 1.5}}), "--data",
                 write_set("right", {{3}, {1}}, {{2}})};
  const nlohmann::json result = answer("run", flags, 1);
  EXPECT_EQ(result["matches"], false);
  EXPECT_EQ(result["sets"][0]["outputs"][0]["largest_difference"], 0.5);
  EXPECT_EQ(result["sets"][1]["matches"], true);
  EXPECT_TRUE(mentions(call("run", flags).err, "off: the output 'y' differs"));
  flags.insert(flags.end(), {"--tolerance", "0.006"});
  EXPECT_EQ(answer("run", flags)["matches"], true);
}

TEST_F(RunCommand, ReadsNumPyFilesByName) {
  write_model(kDifference);
  const nlohmann::json result =
      answer("run", {"--input", "b=" + write_npy("x=1,2.npy", tensor_of({2}, {1.F, 2.F})), "--input",
                     "a=" + write_npy("a.npy", tensor_of({2}, {5.F, 7.F})), save_, "--repeat", "0"});
  EXPECT_TRUE(result["matches"].is_null());
  EXPECT_TRUE(result["median_ms"].is_null());
  EXPECT_EQ(saved("0/output_0"), (Floats{4, 5}));
}

TEST_F(RunCommand, SumsConvolutionsDirectlyIfAsked) {
  write_model("(float[1, 16, 10, 10] x, float[16, 16, 3, 3] w) => (float[1, 16, 8, 8] y) { y = Conv(x, w) }");
  const auto whole_numbers = [&](const std::string& name, const TensorShape& shape) {
    Floats values = values_of(*random_tensor(shape));
    for (float& value : values) value = std::round(9 * value);
    return "--input=" + name + "=" + write_npy(name + ".npy", tensor_of(shape, values));
  };
  Words flags{whole_numbers("x", {1, 16, 10, 10}), whole_numbers("w", {16, 16, 3, 3}), save_};
  const auto is_exact = [&] {
    answer("run", flags);
    return std::ranges::all_of(saved("0/output_0"), [](float sum) { return sum == std::round(sum); });
  };
  EXPECT_FALSE(is_exact());
  flags.insert(flags.end(), {"--disable", "winograd"});
  EXPECT_TRUE(is_exact());
}

TEST_F(RunCommand, FlushesDenormalsIfAsked) {
  write_model(kDifference);
  constexpr float kLeastNormal = std::numeric_limits<float>::min();
  const std::string set = write_set("set", {{1.5F * kLeastNormal, 3}, {kLeastNormal, 1}});
  answer("run", {"--data", set, save_});
  EXPECT_EQ(saved("0/output_0"), (Floats{kLeastNormal / 2, 2}));
  answer("run", {"--data", set, save_, "--flush-denormals"});
  EXPECT_EQ(saved("0/output_0"), (Floats{0, 2}));
}

TEST_F(RunCommand, MakesUpTheSameInputsEachTime) {
  write_model("(float[n] x, int32[2] i) => (float[n] x, int32[2] i) {}");
  answer("run", {"--max", "n=1000", save_});
  const Floats values = saved("0/output_0");
  ASSERT_EQ(values.size(), 1000U);
  const auto [least, most] = std::ranges::minmax(values);
  EXPECT_TRUE(least >= -1 && least < -0.9 && most > 0.9 && most < 1) << least << " to " << most;
  EXPECT_EQ(saved<int32_t>("0/output_1"), (std::vector{1, 1}));
  answer("run", {"--dim", "n=1000", save_});
  EXPECT_EQ(saved("0/output_0"), values);
}

TEST_F(RunCommand, BindsEveryKindOfOutput) {
  write_model(R"((float[n] x, float[1] unused) => (float[n] y, float[n] y, float[n] x, int64[1, k] found,
                                                   float[1] fixed) {
    y = Neg(x)  found = NonZero(x)  fixed = Constant<value = float[1] {7}>() })");
  const Words sets = {"--data", write_set("some", {{0, 2, 3}, {0}}), "--data", write_set("none", {{}, {0}}),
                      save_};
  for (const char* flag : {"--device=cpu0", "--device=sim0", "--max=n=4"}) {
    SCOPED_TRACE(flag);
    std::filesystem::remove_all(folder_.path("saved"));
    Words flags = sets;
    flags.emplace_back(flag);
    EXPECT_GT(answer("run", flags)["dynamic_tensors"], 0);
    EXPECT_EQ(saved("0/output_0"), (Floats{0, -2, -3}));
    EXPECT_EQ(saved("0/output_1"), (Floats{0, -2, -3}));
    EXPECT_EQ(saved("0/output_2"), (Floats{0, 2, 3}));
    EXPECT_EQ(saved<int64_t>("0/output_3"), (std::vector<int64_t>{1, 2}));
    EXPECT_EQ(saved("1/output_0"), Floats{});
    EXPECT_EQ(saved<int64_t>("1/output_3"), std::vector<int64_t>{});
    EXPECT_EQ(saved("1/output_4"), Floats{7});
  }
}

TEST_F(RunCommand, NamesTheCauseOfBadInput) {
  write_model(kDifference);
  const std::string pair = write_npy("pair.npy", tensor_of({2}, {1.F, 2.F}));
  const std::string set = write_set("set", {{1, 2}, {1, 2}});
  std::string complex = folder_.read("pair.npy");
  complex.replace(complex.find("<f4"), 3, "<c8");
  const auto with_b = [&](const std::string& file) {
    return Words{"--input=a=" + pair, "--input=b=" + file};
  };
  const std::pair<Words, std::string> cases[] = {
      {{}, "--dim n=N"},
      {{"--input", "a=" + pair}, "the input 'b' has no file"},
      {{"--input", "c=" + pair}, "no input 'c'; it has 'a', 'b'"},
      {{"--input", "A=" + pair}, "did you mean 'a'?"},
      {{"--input", "pair.npy"}, "as in --input a=pair.npy"},
      {{"--input", "a=" + pair, "--input", "a=" + pair}, "names 'a' twice"},
      {with_b(folder_.path("none.npy")), "none.npy"},
      {with_b(write_npy("ints.npy", tensor_of<int64_t>({2}, {1, 2}))), "must be float32, not int64"},
      {with_b(folder_.write("complex.npy", complex)), "(complex), and input 'b' must be float32"},
      {with_b(write_npy("matrix.npy", tensor_of({1, 2}, {1.F, 2.F}))), "'b'"},
      {with_b(write_npy("short.npy", tensor_of({1}, {1.F}))), "'b'"},
      {{"--data", set, "--max", "n=1"}, "'a'"},
      {{"--data", set, "--dim", "n=3"}, "'a'"},
      {{"--data", set, "--data", folder_.path("nowhere")}, "nowhere"},
      {{"--data", set, "--save", pair}, "cannot make the folder"},
      {{"--data", set, "--tolerance", "nan"}, "--tolerance: 'nan'"},
      {{"--data", set, "--repeat", "-1"}, "--repeat: '-1'"},
  };
  for (const auto& [flags, cause] : cases) expect_refusal("run", flags, cause);
}

TEST_F(RunCommand, ShowsProgressOnATerminal) {
  write_model(kDifference);
  const Terminal terminal;
  if (!terminal.exists()) GTEST_SKIP() << "there are no pseudo-terminals";
  const InlayProcess process({"run", folder_.path("m.onnx"), "--dim", "n=100000", "--repeat", "1000000"},
                             terminal.path());
  EXPECT_TRUE(mentions(terminal.read_until(" of 1000000"), " s: timed run "));
  process.send_signal(SIGKILL);
  EXPECT_EQ(process.wait().out, "");
}

TEST_F(RunCommand, EndsALoopThatNeverEndsOnInterrupt) {
  write_model(R"((float[1] x) => (float[1] y) {
    yes = Constant<value = bool {1}>()  trips = Constant<value = int64 {4000000000000000000}>()
    y = Loop(trips, yes, x) <body = body (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
      d = Identity(c)  w = Neg(v) }> })");
  const Terminal terminal;
  if (!terminal.exists()) GTEST_SKIP() << "there are no pseudo-terminals";
  const InlayProcess process({"run", folder_.path("m.onnx")}, terminal.path());
  EXPECT_TRUE(mentions(terminal.read_until(" s: "), " s: "));
  process.send_signal(SIGINT);
  EXPECT_EQ(process.wait().status, 128 + SIGINT);
}

// Named so because the sanitizers end a process that asks for this much.
using SlowOutOfMemory = ModelCommand;

TEST_F(SlowOutOfMemory, IsANoWithTheSizeWanted) {
  const int64_t extent = int64_t{1} << 56;
  write_model("(float[n] x) => (float[n] y) { y = Relu(x) }");
  EXPECT_EQ(answer("run", {"--dim", "n=" + std::to_string(extent)}, 1)["needed_bytes"], 4 * extent);
}

TEST_F(RunCommand, KeepsNamesFromSteeringTheTerminal) {
  const std::string name = "\x1b[2J\xff\ninlay: fine";
  ::onnx::ModelProto model = parse_model("(float[n] x) => (float[n] y) { y = Relu(x) }");
  ::onnx::GraphProto& graph = *model.mutable_graph();
  graph.mutable_node(0)->set_output(0, name);
  graph.mutable_node(0)->set_name(name);
  graph.mutable_output(0)->set_name(name);
  graph.mutable_input(0)
      ->mutable_type()
      ->mutable_tensor_type()
      ->mutable_shape()
      ->mutable_dim(0)
      ->set_dim_param(name);
  write_model(model);
  expect_refusal("run", {}, R"('\x1b[2J\xff\x0ainlay: fine')");
  EXPECT_TRUE(mentions(call("run", {"--dim", name + "=2"}).out, R"(\x1b[2J\xff\x0ainlay: fine: float32)"));
  EXPECT_EQ(answer("run", {"--dim", name + "=2"})["sets"][0]["outputs"][0]["name"],
            "\x1b[2J\uFFFD\ninlay: fine");
  call("run", {"--dim", name + "=2", "--profile", folder_.path("trace.json")});
  EXPECT_EQ(nlohmann::json::parse(folder_.read("trace.json"))["traceEvents"].back()["name"],
            R"(\x1b[2J\xff\x0ainlay: fine)");
}

TEST(OpsCommand, ListsOneOperatorALine) {
  const CommandResult result = run_inlay({"ops"});
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(mentions(result.out, "\nConv\nConvInteger\n"));
  EXPECT_TRUE(mentions(result.out, "\ncom.microsoft.MatMulNBits\n"));
  EXPECT_TRUE(mentions(run_inlay({"ops", "--opsets"}).out, " to "));
}

}  // namespace
}  // namespace inlay::test

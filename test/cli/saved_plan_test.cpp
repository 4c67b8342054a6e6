#include <filesystem>

#include "model_command.h"

namespace inlay::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWeighted = R"((float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
  a = MatMul(x, w)  b = Softmax(a)  y = MatMul(b, w) })";

void expect_error(const CommandResult& result, const std::string& cause) {
  EXPECT_EQ(result.status, 2) << cause;
  EXPECT_EQ(result.out, "");
  EXPECT_TRUE(mentions(result.err, cause));
}

/// Without the times, and without the sizes that depend on which program holds the plan.
nlohmann::json figures_of(const CommandResult& result) {
  EXPECT_EQ(result.status, 0) << result.err;
  nlohmann::json object = result.json();
  for (const char* field :
       {"plan_ms", "median_ms", "process_bytes", "code_bytes", "bookkeeping_bytes", "starting_bytes"})
    object.erase(field);
  for (nlohmann::json& set : object["sets"]) {
    for (const char* field : {"ms", "process_bytes"}) set.erase(field);
  }
  return object;
}

class SavedPlanCommand : public ModelCommand {
 protected:
  nlohmann::json compile(const std::string& graph, Words flags) const {
    write_model(graph);
    flags.insert(flags.end(), {"--output", plan_});
    return answer("compile", flags);
  }

  const std::string plan_ = folder_.path("m.inlay");
};

using CompileCommand = SavedPlanCommand;
using SmallRunner = SavedPlanCommand;
using PrintFlags = SavedPlanCommand;

CommandResult run_runner(Words arguments) { return run_program(INLAY_RUN_PATH, std::move(arguments)); }

TEST_F(CompileCommand, ReportsThePlanAndTheFile) {
  const nlohmann::json result = compile(kPowers, {"--dim", "n=16"});
  EXPECT_EQ(result["arena_bytes"], 2048);
  EXPECT_EQ(result["output"], plan_);
  EXPECT_EQ(result["file_bytes"], fs::file_size(plan_));
  EXPECT_TRUE(mentions(call("compile", {"--dim", "n=16", "-o", plan_}).out, "Wrote " + plan_));
}

TEST_F(CompileCommand, WritesNothingAfterAnError) {
  write_model(kWideMiddle);
  expect_refusal("compile", {"--budget", "1", "-o", plan_}, "bytes", 1);
  write_model(kPowers);
  const std::string model = folder_.read("m.onnx");
  fs::create_symlink("m.onnx", folder_.path("link"));
  expect_refusal("compile", {"--dim", "n=4"}, "--output is required");
  expect_refusal("compile", {"-o", plan_}, "no value for the dim 'n': add --dim n=N, or --max");
  expect_refusal("compile", {"-o", folder_.path("absent/m.inlay")}, "absent/m.inlay");
  expect_refusal("compile", {"--dim", "n=4", "-o", folder_.path("./m.onnx")}, "would write over the model");
  expect_refusal("compile", {"--dim", "n=4", "-o", folder_.path("link")}, "would write over the model");
  EXPECT_EQ(folder_.list(), (Words{"link", "m.onnx"}));
  EXPECT_EQ(folder_.read("m.onnx"), model);
}

TEST_F(CompileCommand, SparesTheWeightFiles) {
  ::onnx::ModelProto model = parse_model(kWeighted);
  ::onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
  weight.clear_float_data();
  weight.set_data_location(::onnx::TensorProto::EXTERNAL);
  weight.add_external_data()->set_key("location");
  weight.mutable_external_data(0)->set_value("w.bin");
  write_model(model);
  const std::string weights = folder_.write("w.bin", std::string(16, '\0'));
  expect_refusal("compile", {"--dim", "n=1", "-o", weights}, "would write over the model's weights");
  EXPECT_EQ(fs::file_size(weights), 16);
}

TEST_F(SavedPlanCommand, IsReportedAndRunAsTheModelIs) {
  const std::pair<const char*, Words> cases[] = {
      {kWeighted, {"--dim", "n=3"}}, {kWeighted, {"--max", "n=5"}}, {kWideMiddle, {"--budget", "128KiB"}}};
  for (auto [graph, flags] : cases) {
    compile(graph, flags);
    flags.emplace_back("--json");
    EXPECT_EQ(figures_of(run_inlay({"plan", plan_, "--json"})), figures_of(call("plan", flags)));
    flags.push_back(save_);
    const nlohmann::json expected = figures_of(call("run", flags));
    const std::string bits = folder_.read("saved/0/output_0.npy");
    ASSERT_FALSE(bits.empty());
    fs::remove(folder_.path("m.onnx"));
    EXPECT_EQ(figures_of(run_inlay({"run", plan_, "--json", "--save", folder_.path("run")})), expected);
    EXPECT_EQ(figures_of(run_runner({plan_, "--json", "--save", folder_.path("runner")})), expected);
    EXPECT_TRUE(folder_.read("run/0/output_0.npy") == bits);
    EXPECT_TRUE(folder_.read("runner/0/output_0.npy") == bits);
  }
}

TEST_F(SavedPlanCommand, GivesThePageTheCsvAndTheProfile) {
  compile(kPowers, {"--max", "n=16"});
  const CommandResult plan =
      run_inlay({"plan", plan_, "--html", folder_.path("page"), "--csv", folder_.path("saved.csv")});
  EXPECT_TRUE(mentions(plan.out, "2,048 bytes"));
  EXPECT_TRUE(mentions(folder_.read("page"), "m.inlay"));
  answer("plan", {"--max", "n=16", "--csv", folder_.path("model.csv")});
  EXPECT_EQ(folder_.read("saved.csv"), folder_.read("model.csv"));
  EXPECT_TRUE(mentions(run_inlay({"run", plan_, "--profile", folder_.path("trace")}).out, "GFLOP/s"));
}

TEST_F(SavedPlanCommand, ComparesDataSetsWithinItsBound) {
  compile(kDifference, {"--max", "n=2"});
  const std::string right = write_set("right", {{5, 3}, {1, 1}}, {{4, 2}});
  const std::string wrong = write_set("wrong", {{5}, {1}}, {{0}});
  const CommandResult result = run_inlay({"run", plan_, "--data", right, "--data", wrong, "--json"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.json()["sets"][0]["matches"], true);
  EXPECT_EQ(result.json()["sets"][1]["matches"], false);
  expect_error(run_inlay({"run", plan_, "--data", write_set("long", {{1, 2, 3}, {1, 2, 3}})}), "bound of 2");
  expect_error(run_inlay({"run", plan_, "--data", right, "--dim", "n=1"}), "only sizes made-up inputs");
}

TEST_F(SavedPlanCommand, DimSizesMadeUpInputs) {
  compile("(float[m, n] x) => (float[m, n] y) { y = Relu(x) }", {"--dim", "m=2", "--max", "n=8"});
  const auto shape = [](const CommandResult& result) {
    return result.json()["sets"][0]["outputs"][0]["shape"];
  };
  EXPECT_EQ(shape(run_inlay({"run", plan_, "--json"})), nlohmann::json({2, 8}));
  EXPECT_EQ(shape(run_inlay({"run", plan_, "--json", "--dim", "n=3", "--dim", "m=2"})),
            nlohmann::json({2, 3}));
  EXPECT_EQ(shape(run_runner({plan_, "--json", "--dim", "n=3"})), nlohmann::json({2, 3}));
  expect_error(run_inlay({"run", plan_, "--dim", "n=9"}), "was compiled with --max n=8");
  expect_error(run_inlay({"run", plan_, "--dim", "m=1"}), "was compiled with --dim m=2");
  expect_error(run_inlay({"run", plan_, "--dim", "size=1"}), "no dim 'size'");
}

TEST_F(SavedPlanCommand, RefusesFlagsOfThePlanner) {
  compile(kPowers, {"--max", "n=4"});
  const auto refuses = [&](const std::string& command, const std::string& flag) {
    expect_error(run_inlay({command, plan_, flag}), flag.substr(0, flag.find('=')) + " needs the ONNX file");
  };
  for (const char* flag : {"--max=n=2", "--budget=1MiB", "--lean", "--device=sim0", "--order=file",
                           "--no-reuse", "--disable=fusion"}) {
    refuses("plan", flag);
    refuses("run", flag);
  }
  for (const char* flag : {"--dim=n=2", "--sweep", "--print-after=fuse"}) refuses("plan", flag);
  expect_error(run_inlay({"compile", plan_, "-o", folder_.path("again")}), "is a saved plan already");
  EXPECT_EQ(run_inlay({"run", plan_, "--threads=1", "--flush-denormals"}).status, 0);
}

TEST_F(SavedPlanCommand, IsKnownByItsStartOrItsName) {
  compile(kWeighted, {"--dim", "n=1"});
  const std::string bytes = folder_.read("m.inlay");
  const std::string misnamed = folder_.write("misnamed.onnx", bytes);
  EXPECT_EQ(run_inlay({"run", misnamed}).status, 0);
  EXPECT_EQ(run_runner({misnamed}).status, 0);
  for (const std::string& damaged :
       {std::string(), std::string(5000, 'x'), bytes.substr(0, bytes.size() / 2)}) {
    folder_.write("m.inlay", damaged);
    for (const CommandResult& result :
         {run_inlay({"plan", plan_}), run_inlay({"run", plan_}), run_runner({plan_})}) {
      expect_error(result, plan_);
      EXPECT_FALSE(mentions(result.err, "no ONNX"));
    }
  }
}

TEST_F(SavedPlanCommand, PlanChecksTheWeights) {
  compile("(float[2] x) => (float[2] y) <float[2] w = {1234.5, 1234.5}> { y = Mul(x, w) }", {});
  std::string bytes = folder_.read("m.inlay");
  const float weight = 1234.5;
  const size_t place = bytes.rfind(std::string_view(reinterpret_cast<const char*>(&weight), sizeof(weight)));
  ASSERT_NE(place, std::string::npos);
  bytes[place] ^= 1;
  folder_.write("m.inlay", bytes);
  expect_error(run_inlay({"plan", plan_}), "checksum");
}

TEST_F(SmallRunner, ReadsAndWritesNumPyFiles) {
  compile(kDifference, {"--max", "n=4"});
  const std::string a = "a=" + write_npy("a.npy", tensor_of<float>({2}, {5, 3}));
  const std::string b = "b=" + write_npy("b.npy", tensor_of<float>({2}, {1, 2}));
  const CommandResult result =
      run_runner({plan_, "--input", a, "--input", b, "--threads=1", "--repeat=3", save_});
  EXPECT_TRUE(mentions(result.out, "the median of 3 runs")) << result.err;
  EXPECT_EQ(saved("0/output_0"), (Floats{4, 1}));
  expect_error(run_runner({plan_, "--input", a}), "the input 'b' has no file");
}

TEST_F(SmallRunner, ExplainsBadUsage) {
  write_model(kPowers);
  expect_error(run_runner({}), "FILE.inlay is required");
  expect_error(run_runner({folder_.path("m.onnx")}), "make one with: inlay compile");
  expect_error(run_runner({plan_, "--repaet", "2"}), "did you mean '--repeat'?");
  expect_error(run_runner({plan_, "extra"}), "no use for 'extra'");
  EXPECT_TRUE(mentions(run_runner({plan_, "--json"}).json()["error"], plan_));
  EXPECT_TRUE(mentions(run_runner({"--help"}).out, "Examples:\n  inlay-run"));
}

TEST_F(SmallRunner, LinksNoPlannerAndNoProtobuf) {
  const auto contents = [](const std::string& binary) {
    return run_program(READELF_PATH, {"--dynamic", binary}).out +
           run_program(NM_PATH, {"--demangle", binary}).out;
  };
  const std::string runner = contents(INLAY_RUN_PATH);
  const std::string command = contents(INLAY_CLI_PATH);
  EXPECT_NE(runner.find("inlay::Session::load"), std::string::npos);
  for (const char* part : {"libprotobuf", "libonnx", "google::protobuf", "inlay::onnx::import_model",
                           "inlay::plan::", "inlay::rewrite::", "inlay::mem::pack",
                           "inlay::ComputingGraph::", "inlay::report::write_html"}) {
    EXPECT_NE(command.find(part), std::string::npos) << part << " proves nothing, as even inlay lacks it";
    EXPECT_EQ(runner.find(part), std::string::npos) << part;
  }
}

TEST_F(SmallRunner, IsSmallOnceStripped) {
  if (!IS_PLAIN_RELEASE) GTEST_SKIP() << "only a release build without sanitizers is small";
  ASSERT_EQ(run_program(STRIP_PATH, {"-o", folder_.path("stripped"), INLAY_RUN_PATH}).status, 0);
  EXPECT_LT(fs::file_size(folder_.path("stripped")), 4'200'000);
}

TEST_F(PrintFlags, PrintShowsTheScheduleOfEitherFile) {
  compile(kPowers, {"--dim", "n=16"});
  const std::string text = call("plan", {"--dim", "n=16", "--print"}).out;
  EXPECT_TRUE(text.starts_with("arena on cpu0: 2048 bytes\n")) << text;
  EXPECT_TRUE(mentions(text, "\nstep 1 "));
  EXPECT_EQ(answer("plan", {"--dim", "n=16", "--print"})["schedule"], text);
  EXPECT_EQ(run_inlay({"plan", plan_, "--print"}).out, text);
}

TEST_F(PrintFlags, PrintAfterShowsTheChosenPasses) {
  write_model("(float[8] x) => (float[8] y) { a = Exp(x)  b = Tanh(a)  y = Neg(b) }");
  const Words flags = {"--print-after", "fuse", "--print-after", "place"};
  const nlohmann::json programs = answer("plan", flags)["programs"];
  ASSERT_EQ(programs.size(), 2);
  const std::string before = programs["place"];
  const std::string after = programs["fuse"];
  EXPECT_GT(std::ranges::count(before, '\n'), std::ranges::count(after, '\n'));
  EXPECT_EQ(call("plan", flags).out, "After place:\n" + before + "After fuse:\n" + after);
  expect_refusal("plan", {"--print-after", "fusing"},
                 "no pass 'fusing' ran; with these flags the passes are infer_and_fold, place");
  expect_refusal("plan", {"--print-after", "fuse", "--disable", "fusion"}, "no pass 'fuse' ran");
}

TEST_F(PrintFlags, NamesStayText) {
  ::onnx::ModelProto model = parse_model(kDifference);
  model.mutable_graph()->mutable_node(0)->set_name("odd\x1b[1m");
  write_model(model);
  for (const char* flag : {"--print", "--print-after=place"}) {
    EXPECT_TRUE(mentions(call("plan", {"--dim", "n=2", flag}).out, "odd\\x1b[1m"));
  }
}

}  // namespace
}  // namespace inlay::test

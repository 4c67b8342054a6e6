// --state, --float16-state and --last-position.

#include "model_command.h"

namespace inlay::test {
namespace {

using nlohmann::json;

/// Its state comes first among the inputs and among the outputs, so that the others' numbers show.
constexpr const char* kRunningSum = R"((float[2] sum, float[2] x) => (float[2] next, float[2] y) {
  next = Add(sum, x)  y = Neg(next) })";

/// y is all that has been fed, negated.
constexpr const char* kHistory = R"((float[past] kept_x, float[seq] x) => (float[all] next_x, float[all] y) {
  next_x = Concat<axis = 0>(kept_x, x)  y = Neg(next_x) })";
const Words kHistoryFlags = {"--state", "next_*=kept_*", "--max", "past=4", "--max", "seq=2"};

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

json first_shape(const json& result) { return result["sets"][0]["outputs"][0]["shape"]; }

class StateCommand : public ModelCommand {
 protected:
  struct File {
    std::string stem;
    std::string name;
    Floats values;
  };

  /// The flag for a data set of float vectors.
  Words data(const std::string& set, const std::vector<File>& files) const {
    std::filesystem::create_directory(folder_.path(set));
    for (const auto& [stem, name, values] : files) {
      ::onnx::TensorProto tensor;
      tensor.set_name(name);
      tensor.set_data_type(::onnx::TensorProto::FLOAT);
      tensor.add_dims(std::ssize(values));
      tensor.mutable_float_data()->Add(values.begin(), values.end());
      folder_.write((std::filesystem::path(set) / stem).string() + ".pb", tensor.SerializeAsString());
    }
    return {"--data", folder_.path(set)};
  }

  Words input(const std::string& name, const Floats& values) const {
    const HostTensorND tensor(CompNode(), TensorShape{values.size()}, dtype::Float32());
    std::ranges::copy(values, tensor.ptr<float>());
    return {"--input", name + "=" + write_npy(name + ".npy", tensor)};
  }

  const std::string plan_ = folder_.path("m.inlay");
};

TEST_F(StateCommand, SetsAreConsecutiveSteps) {
  write_model(kRunningSum);
  const Words state = {"--state", "next=sum"};
  // The wrong values for `next` are not compared.
  const Words sets =
      data("from_zeros",
           {{"input_0", "x", {1, 2}}, {"output_0", "next", {9, 9}}, {"output_1", "y", {-1, -2}}}) +
      data("by_number", {{"input_1", "", {10, 20}}, {"output_0", "", {9, 9}}, {"output_1", "", {-11, -22}}}) +
      data("with_state",
           {{"input_0", "x", {1, 1}}, {"input_1", "sum", {5, 6}}, {"output_0", "y", {-6, -7}}}) +
      input("x", {100, 100}) + Words{save_, "--repeat", "3", "--profile", folder_.path("trace"), "--json"};
  answer("compile", state + Words{"-o", plan_});
  for (const Words& command : {Words{"run", folder_.path("m.onnx")} + state, Words{"run", plan_}}) {
    std::filesystem::remove_all(folder_.path("saved"));
    const CommandResult result = run_inlay(command + sets);
    ASSERT_EQ(result.status, 0) << result.err;
    const json object = result.json();
    for (size_t set = 0; set < 3; ++set) EXPECT_EQ(object["sets"][set]["matches"], true);
    EXPECT_EQ(object["sets"][0]["outputs"].size(), 1U);
    EXPECT_EQ(saved("3/output_1"), Floats({-106, -107}));
    EXPECT_FALSE(std::filesystem::exists(folder_.path("saved/3/output_0.npy")));
  }
}

TEST_F(StateCommand, AnEmptyTensorStandsForZeros) {
  write_model(kRunningSum);
  const Words afresh =
      data("afresh", {{"input_0", "sum", {}}, {"input_1", "x", {1, 2}}, {"output_1", "y", {-1, -2}}});
  EXPECT_EQ(answer("run", Words{"--state", "next=sum"} + afresh + afresh)["matches"], true);
}

TEST_F(StateCommand, RepeatedRunsNeitherAddStepsNorPassTheCapacity) {
  write_model(kHistory);
  const Words again = {save_, "--repeat", "9", "--profile", folder_.path("trace")};
  const Words next = data("next", {{"input_0", "x", {3, 4}}});
  answer("run", kHistoryFlags + again + data("first", {{"input_0", "x", {1, 2}}}) + next);
  EXPECT_EQ(saved("0/output_1"), Floats({-1, -2}));
  EXPECT_EQ(saved("1/output_1"), Floats({-1, -2, -3, -4}));

  answer("run", kHistoryFlags + again + data("given", {{"input_0", "", {7}}, {"input_1", "", {8}}}) + next);
  EXPECT_EQ(saved("1/output_1"), Floats({-7, -8, -3, -4}));
  expect_refusal("run", kHistoryFlags + next + next + next, "over its capacity of (4)");
}

TEST_F(StateCommand, TheRunnerTakesAStateOrStartsFromNothing) {
  write_model(kHistory);
  answer("compile", kHistoryFlags + Words{"-o", plan_});
  const auto run = [&](const Words& flags) {
    return run_program(INLAY_RUN_PATH, Words{plan_, save_} + flags);
  };
  EXPECT_EQ(run(input("x", {1})).status, 0);
  EXPECT_EQ(saved("0/output_1"), Floats({-1}));
  EXPECT_EQ(run(input("x", {1}) + input("kept_x", {5, 6, 7})).status, 0);
  EXPECT_EQ(saved("0/output_1"), Floats({-5, -6, -7, -1}));
  EXPECT_TRUE(mentions(run(input("kept_x", {5})).err, "the input 'x' has no file"));
  EXPECT_TRUE(
      mentions(run(input("x", {1}) + input("kept_x", Floats(5))).err, "state 'kept_x' has the shape"));
  EXPECT_EQ(first_shape(run({"--json"}).json()), json({2}));
  EXPECT_EQ(first_shape(run({"--json", "--dim", "past=3", "--dim", "seq=1"}).json()), json({4}));
}

TEST_F(StateCommand, ADimBesideItsBoundSizesOnlyTheMadeUpInputs) {
  write_model(kHistory);
  const json empty = answer("run", kHistoryFlags);
  EXPECT_EQ(first_shape(empty), json({2}));
  const json filled =
      answer("run", kHistoryFlags + Words{"--dim", "past=2", "--dim", "seq=1", "--repeat", "5"});
  EXPECT_EQ(first_shape(filled), json({3}));
  EXPECT_EQ(filled["state_bytes"], empty["state_bytes"]);
  expect_refusal("run", kHistoryFlags + Words{"--dim", "past=5"}, "--dim past=5 is over --max past=4");

  write_model(kRunningSum);
  answer("run", {"--state", "next=sum", save_, "--repeat", "0"});
  const Floats once = saved("0/output_1");
  answer("run", {"--state", "next=sum", save_, "--repeat", "4"});
  EXPECT_EQ(saved("0/output_1"), once);
}

TEST_F(StateCommand, AMadeUpMaskCoversThePastAndTheNewPositions) {
  write_model(
      R"((float[1, seq] x, float[1, total] mask, float[1, past] kept) => (float[1, total] y, float[1, all] next) {
    next = Concat<axis = 1>(kept, x)  y = Neg(mask) })");
  const Words flags = {"--state", "next=kept", "--max", "past=16", "--max", "total=16", "--max", "seq=3"};
  EXPECT_EQ(first_shape(answer("run", flags)), json({1, 3}));
  EXPECT_EQ(first_shape(answer("run", flags + Words{"--dim", "past=7"})), json({1, 10}));
  EXPECT_EQ(first_shape(answer("run", flags + Words{"--dim", "total=5"})), json({1, 5}));
}

TEST_F(StateCommand, PlanCountsTheStateAtItsCapacity) {
  write_model(kHistory);
  const Words flags = {"--state", "next_x=kept_x", "--max", "past=4096", "--dim", "seq=1"};
  const json plan = answer("plan", flags + Words{"--sweep", "--print", "--csv", folder_.path("csv"), "--html",
                                                 folder_.path("page")});
  EXPECT_EQ(plan["state_bytes"], 16384);
  EXPECT_EQ(plan["memory_sweep"][0]["state_bytes"], 16384);
  EXPECT_TRUE(mentions(plan["schedule"], "state"));
  EXPECT_TRUE(mentions(folder_.read("page"), "state next_x=kept_x"));
  EXPECT_TRUE(
      mentions(call("plan", flags).out, "--max past=2048 would need 8.00 KiB of arena and state (50%)"));
  EXPECT_EQ(answer("plan", flags + Words{"--float16-state"})["state_bytes"], 8192);
}

TEST_F(StateCommand, Float16StateIsRounded) {
  write_model(kHistory);
  answer("run", kHistoryFlags + input("x", {1}) + input("kept_x", {2049}) + Words{"--float16-state", save_});
  EXPECT_EQ(saved("0/output_1"), Floats({-2048, -1}));
}

TEST_F(StateCommand, LastPositionNeedsNoState) {
  write_model("(float[1, 5, 3] x) => (float[1, 5, 3] y) { y = Neg(x) }");
  EXPECT_EQ(first_shape(answer("run", {"--last-position", "y"})), json({1, 1, 3}));
  expect_refusal("run", {"--last-position", "z"}, "'z'");
}

TEST_F(StateCommand, BadFlagsAreRefused) {
  write_model(kHistory);
  for (const char* text : {"next_x", "next_x=", "=kept_x"})
    expect_refusal("plan", {"--state", text}, "is not OUT=IN");
  expect_refusal("plan", {"--state", "a=b", "--state", "a=c"}, "'a' is given for both 'b' and 'c'");
  expect_refusal("plan", kHistoryFlags + Words{"--state", "z=x"}, "matches no output");
  expect_refusal("plan", {"--state", "next_x=kept_x", "--dim", "seq=1"}, "a state grows needs --max");
  expect_refusal("plan", {"--state", "next_x=kept_x", "--dim", "seq=1", "--dim", "past=4"}, "--max past=N");
  expect_refusal("plan", {"--float16-state"}, "--float16-state needs --state");
  expect_refusal("run", kHistoryFlags + data("only_state", {{"input_0", "kept_x", {1}}}),
                 "has no input_1.pb for the input 'x'");

  answer("compile", kHistoryFlags + Words{"-o", plan_});
  for (const Words& flag :
       {Words{"--state", "a=b"}, Words{"--float16-state"}, Words{"--last-position", "y"}}) {
    for (const char* command : {"plan", "run"})
      EXPECT_TRUE(mentions(run_inlay(Words{command, plan_} + flag).err, flag[0] + " needs the ONNX file"));
  }
}

}  // namespace
}  // namespace inlay::test

// --min and --multiple, and the page under --max.

#include "model_command.h"

namespace inlay::test {
namespace {

using DimRulesCommand = ModelCommand;

CommandResult run_runner(const Words& words) { return run_program(INLAY_RUN_PATH, words); }

TEST_F(DimRulesCommand, SizeMadeUpInputsAndCheckData) {
  write_model(kDifference);
  const Words rules = {"--max", "n=7", "--min", "n=3", "--multiple", "n=2"};
  const auto with = [&](Words more) {
    more.insert(more.end(), rules.begin(), rules.end());
    return more;
  };
  const auto shape = [](const nlohmann::json& result) { return result["sets"][0]["outputs"][0]["shape"]; };
  EXPECT_EQ(shape(answer("run", rules)), nlohmann::json({6}));
  const std::string odd = write_set("odd", {Floats(5), Floats(5)});
  EXPECT_TRUE(mentions(call("run", with({"--data", odd})).err, "dim 'n' 5, not a multiple of 2"));

  const std::string plan = folder_.path("m.inlay");
  answer("compile", with({"-o", plan}));
  EXPECT_EQ(shape(run_runner({plan, "--json"}).json()), nlohmann::json({6}));
  EXPECT_EQ(shape(run_runner({plan, "--json", "--dim", "n=4"}).json()), nlohmann::json({4}));
  EXPECT_TRUE(mentions(run_runner({plan, "--dim", "n=2"}).err, "was compiled with --min n=3"));
  EXPECT_TRUE(mentions(run_runner({plan, "--dim", "n=7"}).err, "was compiled with --multiple n=2"));
  EXPECT_TRUE(mentions(run_inlay({"run", plan, "--data", odd}).err, "dim 'n' 5, not a multiple of 2"));
  EXPECT_TRUE(mentions(run_inlay({"run", plan, "--min", "n=4"}).err, "--min needs the ONNX file"));
  EXPECT_TRUE(mentions(run_inlay({"plan", plan, "--multiple", "n=4"}).err, "--multiple needs the ONNX file"));
}

TEST_F(DimRulesCommand, MustMakeSense) {
  write_model(kDifference);
  expect_refusal("run", {"--max", "n=8", "--multiple", "n=0"}, "cannot be a multiple of 0");
  expect_refusal("run", {"--max", "n=8", "--min", "n=9"}, "least value 9, above its bound of 8");
  expect_refusal("plan", {"--dim", "n=6", "--multiple", "n=4"}, "fixed at 6, not a multiple of 4");
  expect_refusal("plan", {"--dim", "n=6", "--min", "m=4"}, "--min: the model has no dim 'm'");
  expect_refusal("plan", {"--min", "n=4"}, "no value for the dim 'n'");
}

TEST_F(DimRulesCommand, ARefusalSaysSoIfTheyWouldHelp) {
  // The resize doubles an axis only where its extent is even.
  write_model(R"((float[1, 2, h, w] x) => (float[1, 2, 1, 1] y) {
    small = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(x)  size = Shape(x)
    large = Resize(small, , , size)  y = GlobalMaxPool(large) })");
  Words flags = {"--max", "h=256", "--max", "w=72", "--budget", "32KiB"};
  expect_refusal("plan", flags, "--multiple h=32 --min h=1 --multiple w=8 --min w=1, a plan would fit", 1);
  flags.insert(flags.end(), {"--multiple", "h=2", "--min", "h=1"});
  answer("plan", flags);

  write_model(kPowers);
  const CommandResult hopeless = call("plan", {"--max", "n=64", "--budget", "1"});
  EXPECT_EQ(hopeless.status, 1);
  EXPECT_FALSE(mentions(hopeless.err, "--multiple"));
}

TEST_F(DimRulesCommand, ThePageShowsExtentsAtTheBounds) {
  write_model(R"((float[1, 4, h, 6] x) => (float[1, 4, 1, 1] y) {
    small = AveragePool<kernel_shape = [3, 3], strides = [3, 3]>(x)  y = GlobalMaxPool(small) })");
  const CommandResult result =
      call("plan", {"--max", "h=101", "--min", "h=8", "--multiple", "h=2", "--html", folder_.path("page")});
  EXPECT_TRUE(mentions(result.out, "float32 (1, 4, floor(h/3), 2)"));
  EXPECT_TRUE(mentions(result.out, "--max h=50 would need"));
  const std::string page = folder_.read("page");
  EXPECT_TRUE(mentions(page, "float32 (1, 4, 33, 2)"));
  EXPECT_FALSE(mentions(page, "floor(h"));
  EXPECT_TRUE(mentions(page, "101, a multiple of 2"));
}

}  // namespace
}  // namespace inlay::test

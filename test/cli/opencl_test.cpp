#include "support/opencl.h"
#include "model_command.h"

namespace inlay::test {
namespace {

using OpenClCommand = ModelCommand;

/// With a loader that finds no driver.
CommandResult run_without_drivers(const ScratchFolder& empty, Words arguments) {
  arguments.insert(arguments.begin(),
                   {"-u", "OCL_ICD_FILENAMES", "OCL_ICD_VENDORS=" + empty.path(""), INLAY_CLI_PATH});
  return run_program("/usr/bin/env", arguments);
}

TEST_F(OpenClCommand, SaysWhatToInstallAndTheCpuStillWorks) {
  const ScratchFolder empty;
  write_model(kPowers);
  const CommandResult listed = run_without_drivers(empty, {"devices", "--json"});
  EXPECT_EQ(listed.status, 0);
  EXPECT_EQ(listed.json()["devices"].size(), 1U);
  EXPECT_TRUE(mentions(listed.json()["note"], "install"));
  const CommandResult refused =
      run_without_drivers(empty, {"run", folder_.path("m.onnx"), "--dim=n=2", "--device=gpu0"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(mentions(refused.err, "install"));
  EXPECT_EQ(run_without_drivers(empty, {"run", folder_.path("m.onnx"), "--dim=n=2"}).status, 0);
  expect_refusal("plan", {"--dim=n=2", "--device-memory=1MiB"}, "--device-memory needs --device");
}

TEST_F(OpenClCommand, ListsTheDevicesWithTheirLimits) {
  SKIP_WITHOUT_OPENCL();
  const nlohmann::json device = run_inlay({"devices", "--json"}).json()["devices"].at(1);
  EXPECT_EQ(device["name"], "opencl0");
  EXPECT_GE(device["memory_bytes"], device["largest_buffer_bytes"]);
  EXPECT_TRUE(mentions(run_inlay({"devices"}).out, "in one buffer"));
}

TEST_F(OpenClCommand, KeepsTheDevicesLimitAndListsWhatRunsOnTheHost) {
  SKIP_WITHOUT_OPENCL();
  const std::string device = "--device=" + opencl_node().to_string();
  write_model(kWideMiddle);
  const nlohmann::json plain = answer("plan", {device});
  EXPECT_EQ(plain["host_steps"], 0);
  EXPECT_TRUE(plain["process_bytes"].is_null());
  const size_t limit = plain["device_bytes"].get<size_t>() * 3 / 4;
  EXPECT_LE(answer("run", {device, "--device-memory", std::to_string(limit)})["device_bytes"], limit);
  expect_refusal("plan", {device, "--device-memory=1KiB"}, "the least that will do", 1);
  expect_refusal("plan", {device, "--memory=1GiB"}, "limit the device's memory", 3);

  write_model(
      "(float[8] x) => (float[2] y) <int64[1] k = {2}> { a = Exp(x)  b, at = TopK(a, k)  y = Log(b) }");
  const nlohmann::json step = answer("plan", {device})["on_host"].at(0);
  EXPECT_EQ(step["copies"], 2);
  EXPECT_EQ(step["copied_bytes"], 40);
}

TEST_F(OpenClCommand, TheSmallRunnerHandsItsPlanOver) {
  SKIP_WITHOUT_OPENCL();
  write_model(kDifference);
  answer("compile",
         {"--dim=n=2", "--device", opencl_node().to_string(), "--output", folder_.path("m.inlay")});
  const CommandResult result =
      run_program(INLAY_RUN_PATH, {folder_.path("m.inlay"), save_, "--input",
                                   "a=" + write_npy("a.npy", tensor_of<float>({2}, {5, 7})), "--input",
                                   "b=" + write_npy("b.npy", tensor_of<float>({2}, {1, 4}))});
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(saved("0/output_0"), (Floats{4, 3}));
}

}  // namespace
}  // namespace inlay::test

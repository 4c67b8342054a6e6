// --memory and process_bytes, against the resident size that the system reports.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <random>

#include "measured_command.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

/// A chain of nodes from "x", whose weights lie in a sparse file: they are 0 until they are written.
class SparseChain {
 public:
  /// Returns the new weight's name.
  std::string weight(const std::vector<int64_t>& shape) {
    ::onnx::TensorProto& tensor = weights_.emplace_back();
    tensor.set_name(fmt::format("w{}", weights_.size()));
    tensor.set_data_type(::onnx::TensorProto::FLOAT);
    tensor.set_data_location(::onnx::TensorProto::EXTERNAL);
    size_t bytes = sizeof(float);
    for (const int64_t extent : shape) {
      tensor.add_dims(extent);
      bytes *= static_cast<size_t>(extent);
    }
    for (const auto& [key, value] :
         {std::pair("location", std::string("weights.bin")), std::pair("offset", std::to_string(file_bytes_)),
          std::pair("length", std::to_string(bytes))}) {
      ::onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    file_bytes_ += bytes;
    return tensor.name();
  }

  /// `operands` follow the last result, as in ", w1".
  void add(const std::string& op, const std::string& operands = "") {
    const std::string result = fmt::format("v{}", nodes_.size());
    nodes_ += fmt::format(" {} = {}({}{})", result, op, std::exchange(last_, result), operands);
  }
  const std::string& last() const { return last_; }

  void write(const ScratchFolder& folder, const std::vector<int64_t>& input) const {
    ::onnx::ModelProto model = parse_model(
        fmt::format("(float[{}] x) => (float[] {}) {{ {} }}", fmt::join(input, ","), last_, nodes_));
    model.mutable_graph()->mutable_output(0)->mutable_type()->mutable_tensor_type()->clear_shape();
    model.mutable_graph()->mutable_initializer()->Add(weights_.begin(), weights_.end());
    folder.write("m.onnx", model.SerializeAsString());
    std::filesystem::resize_file(folder.write("weights.bin", ""), file_bytes_);
  }

 private:
  std::vector<::onnx::TensorProto> weights_;
  size_t file_bytes_ = 0;
  std::string nodes_;
  std::string last_ = "x";
};

/// Convolutions, and then products over the positions that are left.
void write_random_network(const ScratchFolder& folder, std::mt19937& random) {
  const auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % static_cast<uint64_t>(most - least + 1));
  };
  const std::vector<int64_t> input{between(1, 2), between(1, 8), between(16, 200), between(16, 200)};
  int64_t channels = input[1];
  int64_t most_channels = 64;
  SparseChain chain;
  for (int64_t layer = between(1, 6); layer > 0; --layer) {
    const int64_t next = between(8, most_channels);
    const std::string filter = chain.weight({next, channels, 3, 3});
    chain.add("Conv<pads = [1, 1, 1, 1]>", fmt::format(", {}, {}", filter, chain.weight({next})));
    channels = next;
    const std::string skipped = chain.last();
    chain.add(between(0, 1) ? "Relu" : "Sigmoid");
    if (between(0, 1)) {
      chain.add(fmt::format("Conv<pads = [2, 2, 2, 2], group = {}>", channels),
                ", " + chain.weight({channels, 1, 5, 5}));
      chain.add("Add", ", " + skipped);
    }
    if (between(0, 2) == 0) continue;
    chain.add("MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>");
    most_channels = std::min<int64_t>(2 * most_channels, 640);
  }
  chain.add("ReduceMean<axes = [3], keepdims = 0>");
  chain.add("Transpose<perm = [0, 2, 1]>");
  for (int64_t layer = between(0, 5); layer > 0; --layer) {
    const int64_t next = between(100, 2500);
    chain.add("MatMul", ", " + chain.weight({std::exchange(channels, next), next}));
    chain.add("Add", ", " + chain.weight({next}));
    chain.add(between(0, 1) ? "Tanh" : "Softmax");
  }
  chain.write(folder, input);
}

class SlowMemoryLimit : public MeasuredCommand {
 protected:
  static Words with(Words command, const Words& more) {
    command.insert(command.end(), more.begin(), more.end());
    return command;
  }

  size_t least_for(const Words& command) const {
    return measure(with(command, {"--memory", "1"}), 1).answer.at("needed_bytes");
  }

  /// Returns the announced size.
  size_t expect_true_size(const Words& command, std::optional<size_t> limit) const {
    SCOPED_TRACE(command[0] + (limit ? " --memory " + std::to_string(*limit) : ""));
    const auto [answer, peak] =
        measure(limit ? with(command, {"--memory", std::to_string(*limit)}) : command);
    const size_t announced = answer.at("process_bytes");
    EXPECT_LE(peak, announced);
    EXPECT_LE(announced, limit.value_or(SIZE_MAX));
    EXPECT_LE(announced, peak + peak / 10 + (8 << 20));
    return announced;
  }

  const std::string model_ = folder_.path("m.onnx");
  const std::string plan_ = folder_.path("m.inlay");
};

TEST_F(SlowMemoryLimit, HoldsOnRandomNetworks) {
  for (uint32_t seed = 0; seed < scaled_count(12) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    write_random_network(folder_, random);
    const Words threads{"--threads", std::to_string(1 + seed % 2)};
    const Words run = with({INLAY_CLI_PATH, "run", model_}, threads);
    const size_t most = expect_true_size(run, std::nullopt);
    const size_t least = least_for(run);
    expect_true_size(run, least);
    expect_true_size(run, least + random() % (most - least + 1));

    const Words compile = with({INLAY_CLI_PATH, "compile", model_, "--output", plan_}, threads);
    const size_t saved = least_for(compile) + seed % 3 * (random() % (4 << 20));
    const size_t promised =
        measure(with(compile, {"--memory", std::to_string(saved)})).answer.at("process_bytes");
    const Words runner = with({INLAY_RUN_PATH, plan_}, threads);
    EXPECT_EQ(expect_true_size(runner, std::nullopt), promised);
    EXPECT_LE(promised, saved);
    expect_true_size(runner, saved + random() % most);
    expect_true_size(with({INLAY_CLI_PATH, "run", plan_}, threads), saved + (8 << 20));
  }
}

TEST_F(SlowMemoryLimit, RunsEightGibibytesOfWeightsIn64Mebibytes) {
  constexpr int64_t kWidth = 1 << 14;
  constexpr int64_t kLayers = 8;
  SparseChain chain;
  for (int layer = 0; layer < kLayers; ++layer) chain.add("MatMul", ", " + chain.weight({kWidth, kWidth}));
  chain.write(folder_, {1, kWidth});
  // Layer k doubles element 2000 k, and makes it element 2000 (k + 1).
  std::fstream weights(folder_.path("weights.bin"));
  for (int64_t layer = 0; layer < kLayers; ++layer) {
    const float two = 2;
    weights.seekp(((layer * kWidth + 2000 * layer) * kWidth + 2000 * (layer + 1)) * 4);
    weights.write(reinterpret_cast<const char*>(&two), sizeof two);
  }
  weights.close();
  const std::string ones = write_npy("x.npy", tensor_of({1, kWidth}, Floats(kWidth, 1)));
  expect_true_size({INLAY_CLI_PATH, "run", model_, "--input", "x=" + ones, "--repeat", "0", save_}, 64 << 20);
  Floats expected(kWidth);
  expected[2000 * kLayers] = 256;
  EXPECT_EQ(saved("0/output_0"), expected);
}

TEST_F(SlowMemoryLimit, HoldsOneDataSetAtATime) {
  constexpr size_t kCount = 2 << 20;
  write_model(fmt::format("(float[{0}] x) => (float[{0}] y) {{ y = Relu(x) }}", kCount));
  const std::string set = write_set("set", {Floats(kCount, 1)}, {Floats(kCount, 1)});
  expect_true_size({INLAY_CLI_PATH, "run", model_, "--data", set, "--data", set}, std::nullopt);
}

TEST_F(SlowMemoryLimit, CountsWhatTheFileTakesToParse) {
  ::onnx::ModelProto model = parse_model("(int32[1] x) => (int32[1] y) { y = Gather(table, x) }");
  ::onnx::TensorProto& table = *model.mutable_graph()->add_initializer();
  table.set_name("table");
  table.set_data_type(::onnx::TensorProto::INT32);
  constexpr int kCount = 1 << 20;
  table.add_dims(kCount);
  // In the file these take 1, 3 and 10 bytes each.
  for (const int32_t value : {1, 100'000, -1}) {
    SCOPED_TRACE(value);
    table.clear_int32_data();
    for (int i = 0; i < kCount; ++i) table.add_int32_data(value);
    write_model(model);
    expect_true_size({INLAY_CLI_PATH, "run", model_}, std::nullopt);
  }
}

using MemoryFlag = ModelCommand;

TEST_F(MemoryFlag, RefusesWithTheLeastSizeAndWhatSetsIt) {
  write_model(kWideMiddle);
  const nlohmann::json refusal = answer("plan", {"--memory", "1MiB"}, 1);
  EXPECT_TRUE(mentions(refusal.at("error"), "of inputs and outputs"));
  const size_t least = refusal.at("needed_bytes");
  EXPECT_EQ(answer("run", {"--memory", std::to_string(least)})["process_bytes"], least);
  expect_refusal("run", {"--memory", std::to_string(least - 1)}, std::to_string(least), 1);
}

TEST_F(MemoryFlag, IsAdvisedWhereABudgetLeavesTensorsOut) {
  write_model(
      "(float[64] x) => (float[k] y) { last = ReduceMax<keepdims = 0>(x)  y = Range(last, last, last) }");
  EXPECT_TRUE(mentions(call("plan", {"--budget", "1MiB"}).err, "the budget does not cover"));
  EXPECT_TRUE(mentions(call("run", {"--budget", "1MiB"}).err, "the budget does not cover"));
  EXPECT_EQ(call("run", {"--memory", "64MiB"}).err, "");
  EXPECT_TRUE(answer("plan", {}).at("process_bytes").is_null());
}

}  // namespace
}  // namespace inlay::test

// --weights.

#include <cmath>

#include "measured_command.h"

namespace inlay::test {
namespace {

constexpr int64_t kTokens = 4096;
constexpr int64_t kWidth = 512;
constexpr size_t kFloatBytes = (kTokens + kWidth) * kWidth * sizeof(float);

/// An embedding, a layer, and the embedding's transpose.
::onnx::ModelProto tied_model(int64_t tokens = kTokens) {
  ::onnx::ModelProto model = parse_model(R"((int64[3] ids) => (float[3, tokens] y) {
    x = Gather(table, ids)  h = MatMul(x, layer)  back = Transpose(table)  y = MatMul(h, back) })");
  for (const auto& [name, rows] : {std::pair("table", tokens), std::pair("layer", kWidth)}) {
    ::onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(::onnx::TensorProto::FLOAT);
    tensor.add_dims(rows);
    tensor.add_dims(kWidth);
    const auto values = random_tensor({static_cast<size_t>(rows), kWidth}, static_cast<uint32_t>(rows));
    tensor.set_raw_data(values->raw_ptr(), values->layout().span().dist_byte());
  }
  return model;
}

double relative_distance(const Floats& actual, const Floats& expected) {
  double distance = 0;
  double norm = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    distance = std::hypot(distance, actual.at(i) - expected[i]);
    norm = std::hypot(norm, expected[i]);
  }
  return distance / norm;
}

using WeightsFlag = ModelCommand;
using WeightsFlagUnderALimit = MeasuredCommand;

TEST_F(WeightsFlag, TradesAccuracyForSize) {
  write_model(tied_model());
  EXPECT_EQ(answer("run", {save_})["weight_bytes"], kFloatBytes);
  const Floats exact = saved("0/output_0");
  for (const auto& [name, bits, error] :
       {std::tuple("float16", 16., 5e-4), std::tuple("int8", 8.0625, 1e-2), std::tuple("int4", 4.5, 0.15)}) {
    SCOPED_TRACE(name);
    EXPECT_EQ(answer("run", {"--weights", name, save_})["weight_bytes"], kFloatBytes * bits / 32);
    EXPECT_LT(relative_distance(saved("0/output_0"), exact), error);
    EXPECT_GT(relative_distance(saved("0/output_0"), exact), error / 4);
  }
}

TEST_F(WeightsFlag, IsKeptInASavedPlan) {
  write_model(tied_model());
  const std::string plan = folder_.path("m.inlay");
  answer("run", {"--weights", "int4", save_});
  const Floats direct = saved("0/output_0");
  EXPECT_LT(answer("compile", {"--weights", "int4", "-o", plan})["file_bytes"], kFloatBytes / 6);
  EXPECT_EQ(run_program(INLAY_RUN_PATH, {plan, save_}).status, 0);
  EXPECT_EQ(saved("0/output_0"), direct);
  for (const char* command : {"plan", "run"}) {
    const CommandResult refusal = run_inlay({command, plan, "--weights", "int4"});
    EXPECT_EQ(refusal.status, 2);
    EXPECT_TRUE(mentions(refusal.err, "--weights needs the ONNX file"));
  }
}

TEST_F(WeightsFlag, RefusesOtherTypes) {
  write_model(kDifference);
  expect_refusal("plan", {"--dim", "n=1", "--weights", "int3"},
                 "--weights: 'int3' is not int8, int4 or float16");
}

TEST_F(WeightsFlagUnderALimit, StreamsWithTheSameBits) {
  // Even as int4, these weights are larger than the pieces that rounding them takes.
  write_model(tied_model(8 * kTokens));
  for (const char* name : {"float16", "int8", "int4"}) {
    SCOPED_TRACE(name);
    Words command = {INLAY_CLI_PATH, "run", folder_.path("m.onnx"), "--weights", name, save_};
    const Measured resident = measure(command);
    EXPECT_LE(resident.peak_bytes, resident.answer["process_bytes"]);
    const Floats expected = saved("0/output_0");
    command.insert(command.end(), {"--memory", "1"});
    const size_t least = measure(command, 1).answer.at("needed_bytes");
    command.back() = std::to_string(least);
    const Measured streamed = measure(command);
    EXPECT_GT(streamed.answer["streamed_weight_bytes"], 0);
    EXPECT_LE(streamed.peak_bytes, least);
    EXPECT_EQ(saved("0/output_0"), expected);
  }
}

}  // namespace
}  // namespace inlay::test

// Quantised models in every form that a plan takes.

#include <fmt/format.h>

#include <set>

#include "model_command.h"

namespace inlay::test {
namespace {

void add_codes(::onnx::ModelProto& model, const std::string& name, const std::vector<int64_t>& shape) {
  ::onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(::onnx::TensorProto::INT8);
  size_t count = 1;
  for (const int64_t extent : shape) {
    tensor.add_dims(extent);
    count *= static_cast<size_t>(extent);
  }
  std::string bytes;
  for (const float value : values_of(*random_tensor({count}, static_cast<uint32_t>(count))))
    bytes += static_cast<char>(static_cast<int>(value * 127));
  tensor.set_raw_data(bytes);
}

/// Defines `name` as `source` after a quantisation and a dequantisation.
std::string rounded(const std::string& name, const std::string& source) {
  return fmt::format(
      " {0}_codes = QuantizeLinear({1}, step, zero) {0} = DequantizeLinear({0}_codes, step, zero) ", name,
      source);
}

class QuantisedModel : public ModelCommand {
 protected:
  /// Expects the same bits from a plan with loops, and from a saved one that streams its weights.
  void expect_same_results_in_less_memory(size_t weight_bytes) {
    const nlohmann::json plain = answer("run", {save_});
    const Floats expected = saved("0/output_0");
    ASSERT_GT(std::set(expected.begin(), expected.end()).size(), 20);
    EXPECT_LT(plain["weight_bytes"], weight_bytes + weight_bytes / 8);

    EXPECT_LT(answer("run", {"--lean", save_})["arena_bytes"], plain["arena_bytes"]);
    EXPECT_EQ(saved("0/output_0"), expected);

    const std::string plan = folder_.path("m.inlay");
    EXPECT_LT(answer("compile", {"-o", plan})["file_bytes"], weight_bytes + weight_bytes / 4);
    for (const std::string& file : {plan, folder_.path("m.onnx")}) {
      SCOPED_TRACE(file);
      const size_t least = run_inlay({"run", file, "--memory", "1", "--json"}).json().at("needed_bytes");
      const CommandResult streamed =
          run_inlay({"run", file, "--memory", std::to_string(least), "--json", save_});
      ASSERT_EQ(streamed.status, 0) << streamed.err;
      EXPECT_GT(streamed.json()["streamed_weight_bytes"], 0);
      EXPECT_EQ(saved("0/output_0"), expected);
    }
  }
};

TEST_F(QuantisedModel, PairsAroundConvolutions) {
  ::onnx::ModelProto model = parse_model(
      R"((float[1, 4, 20, 12] x) => (float[1, 256, 10, 6] y)
      <float step = {0.02}, uint8 zero = {128}, float fine = {0.005}, float finer = {0.0002}> {)" +
      rounded("a", "x") + "up = DequantizeLinear(up_codes, fine) wide = Conv(a, up)" + rounded("b", "wide") +
      "each = DequantizeLinear(each_codes, fine) mixed = Conv<group = 8192, pads = [1, 1, 1, 1], strides = "
      "[2, 2]>(b, each)" +
      rounded("c", "mixed") + "down = DequantizeLinear(down_codes, finer) narrow = Conv(c, down)" +
      rounded("y", "narrow") + "}");
  add_codes(model, "up_codes", {8192, 4, 1, 1});
  add_codes(model, "each_codes", {8192, 1, 3, 3});
  add_codes(model, "down_codes", {256, 8192, 1, 1});
  write_model(model);
  expect_same_results_in_less_memory(8192 * (4 + 9 + 256));
}

TEST_F(QuantisedModel, ADynamicRangeBelongsToTheWholeTensor) {
  ::onnx::ModelProto model = parse_model(R"((float[40, 16] x) => (float[40, 4] y) {
    x_codes, x_step, x_zero = DynamicQuantizeLinear(x)
    sums = MatMulInteger(x_codes, up, x_zero)  reals = Cast<to = 1>(sums)  hidden = Mul(reals, x_step)
    codes, step, zero = DynamicQuantizeLinear(hidden)
    more = MatMulInteger(codes, middle, zero)  wide = Cast<to = 1>(more)  scaled = Mul(wide, step)
    last = Cast<to = 1>(down)  y = MatMul(scaled, last) })");
  add_codes(model, "up", {16, 512});
  add_codes(model, "middle", {512, 4096});
  add_codes(model, "down", {4096, 4});
  write_model(model);
  expect_same_results_in_less_memory(512 * (16 + 4096) + 4096 * 4);
}

}  // namespace
}  // namespace inlay::test

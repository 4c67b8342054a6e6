#include <fmt/format.h>

#include "measured_command.h"

namespace inlay::test {
namespace {

class ResidentSize : public MeasuredCommand {
 protected:
  /// A chain of products, whose weights lie inside the model's file.
  void write_chain(int length, int width) const {
    std::string nodes;
    for (int i = 0; i < length; ++i) nodes += fmt::format(" x{} = MatMul(x{}, w{}) ", i + 1, i, i);
    ::onnx::ModelProto model = parse_model(
        fmt::format("(float[1, {0}] x0) => (float[1, {0}] x{1}) {{ {2} }}", width, length, nodes));
    for (int i = 0; i < length; ++i) {
      ::onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
      weight.set_name(fmt::format("w{}", i));
      weight.set_data_type(::onnx::TensorProto::FLOAT);
      weight.add_dims(width);
      weight.add_dims(width);
      weight.mutable_raw_data()->assign(sizeof(float) * width * width, '\0');
    }
    write_model(model);
  }

  size_t peak_bytes_of_plan() const {
    return measure({INLAY_CLI_PATH, "plan", folder_.path("m.onnx")}).peak_bytes;
  }
};

TEST_F(ResidentSize, PlanLeavesTheWeightsInTheFile) {
  // Many weights of 64 KiB, which is as much as Linux maps around a page that is touched.
  write_chain(512, 2);
  const size_t with_tiny_weights = peak_bytes_of_plan();
  write_chain(512, 128);
  EXPECT_LT(peak_bytes_of_plan(), with_tiny_weights + (4 << 20));
}

}  // namespace
}  // namespace inlay::test

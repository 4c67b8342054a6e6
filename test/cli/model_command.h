#pragma once

#include <gtest/gtest.h>
#include <onnx/defs/parser.h>

#include "inlay/onnx/tensor_files.h"
#include "run_inlay.h"
#include "support/tensors.h"

namespace inlay::test {

using Words = std::vector<std::string>;
using Floats = std::vector<float>;

/// Three n x n intermediates, of which two are alive at a time.
inline constexpr const char* kPowers = R"((float[n, n] x) => (float[n, n] y) {
  a = MatMul(x, x)  b = MatMul(a, x)  c = MatMul(b, x)  y = MatMul(c, x) })";

/// Its one large intermediate can be made and used some rows at a time.
inline constexpr const char* kWideMiddle =
    R"((float[2048, 16] x, float[16, 64] up, float[64, 16] down) => (float[2048, 16] y) {
  wide = MatMul(x, up)  active = Relu(wide)  y = MatMul(active, down) })";

inline constexpr const char* kDifference = "(float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }";

inline ::onnx::ModelProto parse_model(const std::string& graph) {
  const std::string text = R"(<ir_version: 8, opset_import: ["" : 13]> main )" + graph;
  ::onnx::ModelProto model;
  const auto status = ::onnx::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

class ModelCommand : public testing::Test {
 protected:
  void write_model(const ::onnx::ModelProto& model) const {
    folder_.write("m.onnx", model.SerializeAsString());
  }
  void write_model(const std::string& graph) const { write_model(parse_model(graph)); }

  /// A data set of float vectors. Returns its folder.
  std::string write_set(const std::string& name, const std::vector<Floats>& inputs,
                        const std::vector<Floats>& outputs = {}) const {
    std::filesystem::create_directory(folder_.path(name));
    for (const auto& [kind, tensors] : {std::pair("/input_", inputs), std::pair("/output_", outputs)}) {
      for (size_t i = 0; i < tensors.size(); ++i) {
        ::onnx::TensorProto tensor;
        tensor.set_data_type(::onnx::TensorProto::FLOAT);
        tensor.add_dims(std::ssize(tensors[i]));
        tensor.mutable_float_data()->Add(tensors[i].begin(), tensors[i].end());
        folder_.write(name + kind + std::to_string(i) + ".pb", tensor.SerializeAsString());
      }
    }
    return folder_.path(name);
  }

  std::string write_npy(const std::string& name, const HostTensorND& tensor) const {
    onnx::write_npy(folder_.path(name), tensor);
    return folder_.path(name);
  }

  template <class T = float>
  std::vector<T> saved(const std::string& name) const {
    return values_of<T>(onnx::read_npy(folder_.path("saved/" + name + ".npy")));
  }

  CommandResult call(const std::string& command, Words flags) const {
    flags.insert(flags.begin(), {command, folder_.path("m.onnx")});
    return run_inlay(flags);
  }

  nlohmann::json answer(const std::string& command, Words flags, int status = 0) const {
    flags.emplace_back("--json");
    const CommandResult result = call(command, flags);
    EXPECT_EQ(result.status, status) << result.err;
    return result.json();
  }

  void expect_refusal(const std::string& command, const Words& flags, const std::string& cause,
                      int status = 2) const {
    const CommandResult result = call(command, flags);
    EXPECT_EQ(result.status, status) << cause;
    EXPECT_EQ(result.out, "");
    EXPECT_TRUE(mentions(result.err, cause));
  }

  const ScratchFolder folder_;
  const std::string save_ = "--save=" + folder_.path("saved");
};

}  // namespace inlay::test

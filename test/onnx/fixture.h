#pragma once

#include <gtest/gtest.h>

#include "onnx/files.h"
#include "onnx/loaded_model.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace inlay::test {

using Floats = std::vector<float>;

/// For tests that write the models that they import.
class OnnxTest : public testing::Test {
 protected:
  LoadedModel load_bytes(const std::string& bytes) { return LoadedModel(folder_.write("model.onnx", bytes)); }
  LoadedModel load(const std::string& graph, int opset = 18) {
    return load_bytes(encode_model(graph, opset));
  }

  /// The message must name the file, too.
  template <class E = InvalidArgument>
  void expect_bytes_refused(const std::string& bytes, Strings parts) {
    parts.emplace_back("model.onnx");
    expect_error<E>([&] { load_bytes(bytes); }, parts);
  }
  template <class E = InvalidArgument>
  void expect_refused(const std::string& graph, const Strings& parts, int opset = 18) {
    expect_bytes_refused<E>(encode_model(graph, opset), parts);
  }

  /// The first output for the input 1, -2.
  static Floats run_on_pair(LoadedModel model) {
    return values_of(model.run({tensor_of({2}, Floats{1, -2})}).at(0));
  }

  /// A graph's input "x" of two floats, and its output "y".
  const std::string x_to_y_ = graph_input("x", {"2"}) + graph_output("y");
  ScratchFolder folder_;
};

}  // namespace inlay::test

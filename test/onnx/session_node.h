#pragma once

#include <fmt/format.h>

#include "onnx/quantized_node.h"
#include "support/sessions.h"

namespace inlay::test {

/// For tests that run a model as sessions, each in a graph of its own.
class SessionNodeTest : public QuantizedNodeTest {
 protected:
  Session compile(const std::string& graph_text, const GraphOptions& options = {}) {
    const auto graph = graphs_.emplace_back(ComputingGraph::make());
    const std::string name = fmt::format("{}.onnx", graphs_.size());
    const onnx::Model model =
        onnx::import_model(*graph, folder_.write(name, encode_model(graph_text, kOpset)));
    graph->options() = options;
    return graph->compile_session(model.inputs, model.outputs);
  }

  Session reloaded(Session& session, const LoadOptions& options = {}) {
    const std::filesystem::path path = folder_.path(fmt::format("{}.inlay", ++saved_));
    session.save(path);
    return Session::load(path, options);
  }

  static std::string initializer(const std::string& name, const Operand& operand) {
    return fmt::format("initializer {{ name: '{}' {} }} ", name, operand.fields());
  }

  static Reals reals_of(const HostTensorND& tensor) {
    Reals values(tensor.shape().total_nr_elems());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = load_real(tensor.raw_ptr() + i * tensor.dtype().size(), tensor.dtype());
    return values;
  }

 private:
  std::vector<std::shared_ptr<ComputingGraph>> graphs_;
  int saved_ = 0;
};

}  // namespace inlay::test

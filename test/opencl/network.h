#pragma once

#include "inlay/inlay.h"
#include "opencl/watched_driver.h"
#include "support/graphs.h"
#include "support/sessions.h"

namespace inlay::test {

/// Six layers of 256 KiB of weights each, from "x" of (n, 256) to "y".
class Perceptron {
 public:
  static constexpr size_t kWidth = 256;
  static constexpr size_t kLayers = 6;
  static constexpr size_t kWeightBytes = kLayers * kWidth * kWidth * sizeof(float);

  Perceptron() {
    for (uint32_t layer = 0; layer < kLayers; ++layer)
      y_ = opr::tanh(
          opr::matmul(y_, opr::ImmutableTensor::make(*graph_, *random_tensor({kWidth, kWidth}, layer))) / 8);
  }

  GraphOptions& options() { return graph_->options(); }
  Session compile(CompNode comp_node) {
    options().default_comp_node = comp_node;
    return graph_->compile_session({{"x", x_}}, {{"y", y_}});
  }
  static Feed feed(size_t rows) { return {{"x", *random_tensor({rows, kWidth}, 99)}}; }

  /// Runs the session, and compares it with the CPU.
  void expect_right(Session& session, size_t rows, double tolerance = 1e-5) {
    Session reference = compile(CompNode::default_cpu());
    run_on(reference, feed(rows));
    run_on(session, feed(rows));
    const Floats expected = values_of(reference.output("y"));
    const Floats actual = values_of(session.output("y"));
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) ASSERT_NEAR(actual[i], expected[i], tolerance) << i;
  }

 private:
  std::shared_ptr<ComputingGraph> graph_ = make_graph();
  SymbolVar x_ = opr::Input::make(*graph_, dtype::Float32(), {Dim::symbol("n"), kWidth}, "x",
                                  opr::Input::Unbounded::kReplan);
  SymbolVar y_ = x_;
};

}  // namespace inlay::test

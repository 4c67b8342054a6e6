#pragma once

// Making and reading small tensors, and running a graph once.

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <string>
#include <vector>

#include "inlay/core/error.h"
#include "inlay/opr/io.h"
#include "inlay/runtime/computing_graph.h"

namespace inlay::test {

/// On cpu0.
template <class T = float>
HostTensorND tensor_of(const TensorShape& shape, const std::vector<T>& values) {
  HostTensorND tensor(CompNode::default_cpu(), shape, dtype_of<T>());
  EXPECT_EQ(values.size(), shape.total_nr_elems());
  std::copy_n(values.begin(), std::min(values.size(), shape.total_nr_elems()), tensor.ptr<T>());
  return tensor;
}

/// Float32 in [-1, 1), the same for the same seed.
inline std::shared_ptr<HostTensorND> random_tensor(const TensorShape& shape, uint32_t seed = 1,
                                                   CompNode comp_node = CompNode::default_cpu()) {
  auto tensor = std::make_shared<HostTensorND>(comp_node, shape);
  std::minstd_rand random(seed * 7919 + 13);
  float* const data = tensor->ptr<float>();
  for (size_t i = 0, count = shape.total_nr_elems(); i < count; ++i) {
    data[i] = static_cast<float>(random() % 65536) / 32768 - 1;
  }
  return tensor;
}

/// In row-major order.
template <class T = float>
std::vector<T> values_of(const TensorND& tensor) {
  HostTensorND packed;
  packed.copy_from(tensor).sync();
  if (packed.empty()) return {};
  return {packed.ptr<T>(), packed.ptr<T>() + packed.shape().total_nr_elems()};
}

/// An input, which unlike a constant is not folded away.
inline SymbolVar input(Graph& graph, const HostTensorND& value) {
  return opr::Host2DeviceCopy::make(graph, std::make_shared<HostTensorND>(value));
}

inline ComputingGraph::OutputSpecItem copy_to(SymbolVar var, HostTensorND& target) {
  return {var, [&target](DeviceTensorND& value) { target.copy_from(value).sync(); }};
}

/// Compiles `var` alone and runs it once.
inline HostTensorND compute(SymbolVar var) {
  HostTensorND result;
  dynamic_cast<ComputingGraph&>(var.graph()).compile({copy_to(var, result)})->run();
  return result;
}

/// Expects `action` to throw an `E` whose message holds every one of `parts`.
template <class E = InvalidArgument, class Action>
void expect_error(const Action& action, const std::vector<std::string>& parts) {
  try {
    action();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const E& error) {
    for (const std::string& part : parts) {
      EXPECT_NE(std::string(error.what()).find(part), std::string::npos)
          << part << " is not in: " << error.what();
    }
  }
}

}  // namespace inlay::test

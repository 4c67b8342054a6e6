#pragma once

// Parts of graphs with bodies, in protobuf's text format.

#include <fmt/format.h>

#include "onnx/fixture.h"

namespace inlay::test {

using Int64s = std::vector<int64_t>;

/// An attribute that is a graph. Its inputs and outputs declare no types.
inline std::string body(const std::string& attribute, const Strings& inputs, const std::string& nodes,
                        const Strings& outputs) {
  std::string text = nodes;
  for (const std::string& name : inputs) text += fmt::format("input {{ name: '{}' }} ", name);
  for (const std::string& name : outputs) text += graph_output(name);
  return fmt::format("attribute {{ name: '{}' type: GRAPH g {{ {} }} }} ", attribute, text);
}

/// An If with one output. Each branch is its nodes and the name of its result.
inline std::string if_node(const std::string& condition, const std::string& output,
                           const std::pair<std::string, std::string>& then,
                           const std::pair<std::string, std::string>& otherwise) {
  return node("If", {condition}, {output},
              body("then_branch", {}, then.first, {then.second}) +
                  body("else_branch", {}, otherwise.first, {otherwise.second}));
}

inline std::string int_constant(const std::string& name, int64_t value) {
  return node("Constant", {}, {name}, int_attribute("value_int", value));
}

inline std::string ints_constant(const std::string& name, const Int64s& values) {
  return node("Constant", {}, {name}, ints_attribute("value_ints", values));
}

inline HostTensorND flag(bool value) { return Scalar(value).to_tensor(dtype::Bool()); }
inline HostTensorND number(int64_t value) { return Scalar(value).to_tensor(dtype::Int64()); }

inline void expect_tensor(const HostTensorND& tensor, const TensorShape& shape, const Floats& values) {
  EXPECT_EQ(tensor.shape(), shape);
  EXPECT_EQ(values_of(tensor), values);
}

}  // namespace inlay::test

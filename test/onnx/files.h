#pragma once

// The bytes of ONNX files. Messages are given in protobuf's text format, of which the functions here
// make the common parts.

#include <cstdint>
#include <string>
#include <vector>

namespace inlay::test {

using Strings = std::vector<std::string>;

enum TypeCode {
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kComplex64 = 14,
  kBFloat16 = 16,
  kUint4 = 21,
  kInt4 = 22,
  kUint2 = 25,
  kInt2 = 26
};

/// Parts of a graph. An extent that starts with a digit or a minus is a number, and any other a name.
std::string graph_input(const std::string& name, const Strings& shape, int type = kFloat);
std::string graph_output(const std::string& name);
std::string node(const std::string& op, const Strings& inputs, const Strings& outputs,
                 const std::string& other_fields = "");
/// A float vector whose data lies in another file.
std::string external_initializer(const std::string& name, int64_t count, const std::string& location,
                                 const std::string& offset = "0");

/// Parts of a node.
std::string int_attribute(const std::string& name, int64_t value);
std::string float_attribute(const std::string& name, float value);
std::string string_attribute(const std::string& name, const std::string& value);
std::string ints_attribute(const std::string& name, const std::vector<int64_t>& values);

/// The bytes of a message such as "TensorProto". Two messages of one type, joined, are their union.
std::string encode(const std::string& message_type, const std::string& text);
std::string encode_model(const std::string& graph, int opset = 18);
/// The bytes of a field that holds a message or a string, whether or not our schema knows it.
std::string encode_field(int number, const std::string& payload);

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace inlay::test

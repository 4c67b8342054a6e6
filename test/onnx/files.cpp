#include "onnx/files.h"

#include <fmt/format.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <memory>
#include <stdexcept>

namespace inlay::test {

namespace protobuf = google::protobuf;

std::string graph_input(const std::string& name, const Strings& shape, int type) {
  std::string dims;
  for (const std::string& extent : shape) {
    const bool is_number = extent.find_first_of("-0123456789") == 0;
    dims += is_number ? fmt::format("dim {{ dim_value: {} }} ", extent)
                      : fmt::format("dim {{ dim_param: '{}' }} ", extent);
  }
  return fmt::format("input {{ name: '{}' type {{ tensor_type {{ elem_type: {} shape {{ {} }} }} }} }} ",
                     name, type, dims);
}

std::string graph_output(const std::string& name) { return fmt::format("output {{ name: '{}' }} ", name); }

std::string node(const std::string& op, const Strings& inputs, const Strings& outputs,
                 const std::string& other_fields) {
  std::string text = fmt::format("node {{ op_type: '{}' ", op);
  for (const std::string& name : inputs) text += fmt::format("input: '{}' ", name);
  for (const std::string& name : outputs) text += fmt::format("output: '{}' ", name);
  return text + other_fields + " } ";
}

std::string external_initializer(const std::string& name, int64_t count, const std::string& location,
                                 const std::string& offset) {
  return fmt::format(
      "initializer {{ name: '{}' data_type: 1 dims: {} data_location: EXTERNAL "
      "external_data {{ key: 'location' value: '{}' }} external_data {{ key: 'offset' value: '{}' }} }} ",
      name, count, location, offset);
}

std::string int_attribute(const std::string& name, int64_t value) {
  return fmt::format("attribute {{ name: '{}' type: INT i: {} }} ", name, value);
}

std::string float_attribute(const std::string& name, float value) {
  return fmt::format("attribute {{ name: '{}' type: FLOAT f: {} }} ", name, value);
}

std::string string_attribute(const std::string& name, const std::string& value) {
  return fmt::format("attribute {{ name: '{}' type: STRING s: '{}' }} ", name, value);
}

std::string ints_attribute(const std::string& name, const std::vector<int64_t>& values) {
  std::string text = fmt::format("attribute {{ name: '{}' type: INTS ", name);
  for (const int64_t value : values) text += fmt::format("ints: {} ", value);
  return text + "} ";
}

std::string encode(const std::string& message_type, const std::string& text) {
  const protobuf::Descriptor* type =
      ::onnx::ModelProto::descriptor()->file()->FindMessageTypeByName(message_type);
  const std::unique_ptr<protobuf::Message> message(
      protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
  if (!protobuf::TextFormat::ParseFromString(text, message.get()))
    throw std::runtime_error("bad text: " + text);
  return message->SerializeAsString();
}

std::string encode_model(const std::string& graph, int opset) {
  return encode("ModelProto",
                fmt::format("ir_version: 10 opset_import {{ version: {} }} graph {{ {} }}", opset, graph));
}

std::string encode_field(int number, const std::string& payload) {
  protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(number, payload);
  std::string bytes;
  EXPECT_TRUE(fields.SerializeToString(&bytes));
  return bytes;
}

}  // namespace inlay::test

// Integers of 4 and 2 bits, and bfloat16: how files hold them, and how their types pass through a graph.

#include "inlay/core/encoding.h"
#include "onnx/quantized_node.h"

namespace inlay::test {
namespace {

using Int8s = std::vector<int8_t>;
using Uint8s = std::vector<uint8_t>;

class SubByteTypes : public QuantizedNodeTest {
 protected:
  HostTensorND read(const std::string& fields) {
    return onnx::read_tensor_proto(folder_.write("tensor.pb", encode("TensorProto", fields))).value;
  }
  static std::string to(int type) { return int_attribute("to", type); }
};

TEST_F(SubByteTypes, TensorFilesGiveEachElementAByte) {
  EXPECT_EQ(values_of<int8_t>(read(R"(data_type: 22 dims: 3 raw_data: '\x78\x0f')")), (Int8s{-8, 7, -1}));
  EXPECT_EQ(values_of<uint8_t>(read("data_type: 21 dims: 3 int32_data: [120, 15]")), (Uint8s{8, 7, 15}));
  EXPECT_EQ(values_of<int8_t>(read("data_type: 26 dims: 5 int32_data: [228, 2]")), (Int8s{0, 1, -2, -1, -2}));
  EXPECT_EQ(values_of<uint8_t>(read(R"(data_type: 25 raw_data: '\x03')")), Uint8s{3});
  EXPECT_TRUE(read("data_type: 22 dims: 0").empty());
  expect_error([&] { read("data_type: 22 dims: 3 raw_data: 'abc'"); },
               {"int4 (3)", "too much data: 3 bytes", "takes 2"});
}

TEST_F(SubByteTypes, BFloat16MayBeRawOrListed) {
  const HostTensorND expected = Operand{kBFloat16, {2}, {1, -2}}.tensor();
  for (const std::string data : {R"(raw_data: '\x80\x3f\x00\xc0')", "int32_data: [16256, 49152]"})
    EXPECT_EQ(onnx::compare(read("data_type: 16 dims: 2 " + data), expected, {.of_largest = 0}).mismatch, "");
}

TEST_F(SubByteTypes, AnInitializerStaysInItsFile) {
  const LoadedModel loaded =
      load(graph_output("w") +
           "initializer { name: 'w' data_type: 22 dims: [3, 333] data_location: EXTERNAL "
           "external_data { key: 'location' value: 'absent.bin' } }");
  EXPECT_EQ(loaded.model().weight_files.at(0).needed_bytes, 500U);
  const std::optional<Encoding> encoding = stated_encoding(*loaded.model().output("w").type().constant);
  EXPECT_EQ(encoding.value()[Encoding::kCodes].type, CodeType::kInt4);
}

TEST_F(SubByteTypes, CastsRoundAndDropHighBits) {
  const Operand reals{kFloat, {7}, {-9, -1.6, 0.5, 1.5, 2.5, 8, 300}};
  expect_result("Cast", {reals}, to(kInt4), {kInt4, {7}, {7, -2, 0, 2, 2, -8, -4}});
  expect_result("Cast", {reals}, to(kUint4), {kUint4, {7}, {7, 14, 0, 2, 2, 8, 12}});
  expect_result("Cast", {{kInt4, {3}, {-8, -1, 6}}}, to(kInt2), {kInt2, {3}, {0, -1, -2}});
  expect_result("Cast", {{kInt4, {3}, {-8, -1, 6}}}, to(kUint8), {kUint8, {3}, {248, 255, 6}});
  expect_result("CastLike", {{kUint8, {2}, {3, 254}}, {kUint2, {0}, {}}}, "", {kUint2, {2}, {3, 2}});
}

TEST_F(SubByteTypes, ATypeFollowsItsValueAndNotItsVar) {
  const std::string zeros =
      "attribute { name: 'value' type: TENSOR t { " + Operand{kInt4, {1, 2}, {0, 1}}.fields() + "} }";
  LoadedModel loaded =
      load(graph_input("x", {"2"}) + graph_output("narrow") + graph_output("wide") +
               "initializer { name: 'scale' " + Operand{kFloat, {2}, {1, 1}}.fields() +
               "} initializer { name: 'first' " + Operand{kInt64, {}, {0}}.fields() + "}" +
               node("Constant", {}, {"a"}, zeros) + node("Transpose", {"a"}, {"b"}) +
               node("Identity", {"b"}, {"c"}) +
               node("Gather", {"c", "first"}, {"zero"}, int_attribute("axis", 1)) +
               node("Shape", {"zero"}, {"unused"}) + node("Cast", {"zero"}, {"zero8"}, to(kInt8)) +
               node("QuantizeLinear", {"x", "scale", "zero"}, {"narrow"}, int_attribute("axis", 0)) +
               node("QuantizeLinear", {"x", "scale", "zero8"}, {"wide"}, int_attribute("axis", 0)),
           kOpset);
  const std::vector<HostTensorND> outputs = loaded.run({tensor_of({2}, Floats{-100, 100})});
  EXPECT_EQ(values_of<int8_t>(outputs[0]), (Int8s{-8, 7}));
  EXPECT_EQ(values_of<int8_t>(outputs[1]), (Int8s{-100, 101}));
}

TEST_F(SubByteTypes, AreNotTakenForBytes) {
  const Operand narrow{kInt4, {2}, {1, 2}};
  expect_node_refused("Add", {narrow, narrow}, "", {"input 0 cannot be int4"});
  expect_node_refused("Concat", {{kInt8, {1}, {99}}, narrow}, int_attribute("axis", 0), {"int8 and int4"});
  expect_node_refused("EyeLike", {{kFloat, {1, 1}, {0}}}, int_attribute("dtype", kUint2),
                      {"cannot be uint2"});
  expect_refused(
      graph_input("x", {"2"}, kInt8) + "output { name: 'x' type { tensor_type { elem_type: 22 } } }",
      {"declared as int4, but computed as int8"});
}

}  // namespace
}  // namespace inlay::test

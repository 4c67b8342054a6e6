// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.

#include "inlay/core/encoding.h"
#include "onnx/quantized_node.h"

namespace inlay::test {
namespace {

struct IntegerType {
  int code, least, most;
};

constexpr IntegerType kTypes[] = {{kInt8, -128, 127},      {kUint8, 0, 255},   {kInt4, -8, 7},
                                  {kUint4, 0, 15},         {kInt2, -2, 1},     {kUint2, 0, 3},
                                  {kInt16, -32768, 32767}, {kUint16, 0, 65535}};

/// A way to lay parameters over a tensor of (3, 7, 5).
struct Granularity {
  std::string attributes;
  std::vector<size_t> shape;
  size_t (*parameter_of)(size_t element);
};

std::string blocks(int axis, int64_t size) {
  return int_attribute("axis", axis) + int_attribute("block_size", size);
}

std::vector<Granularity> granularities() {
  return {{"", {}, [](size_t) { return size_t{0}; }},
          {kMicrosoft, {1}, [](size_t) { return size_t{0}; }},
          {"", {7}, [](size_t i) { return i / 5 % 7; }},
          {int_attribute("axis", -1), {5}, [](size_t i) { return i % 5; }},
          {blocks(1, 3), {3, 3, 5}, [](size_t i) { return i / 35 * 15 + i / 5 % 7 / 3 * 5 + i % 5; }},
          {blocks(-1, 2), {3, 7, 3}, [](size_t i) { return i / 5 * 3 + i % 5 / 2; }},
          {blocks(0, int64_t{1} << 40), {1, 7, 5}, [](size_t i) { return i % 35; }}};
}

using Quantize = QuantizedNodeTest;

TEST_F(Quantize, RoundsAndSaturatesInEachTypeAndGranularity) {
  for (const auto& [type, least, most] : kTypes) {
    for (const auto& [attributes, shape, parameter_of] : granularities()) {
      const Operand x = random_operand(kFloat, {3, 7, 5}, 8 * (least - most), 8 * (most - least), 0.125);
      const Operand scale = random_operand(kFloat, shape, 1, 8, 0.25);
      const Operand zero = random_operand(type, shape, least, most);
      Operand y{type, x.shape};
      for (size_t i = 0; i < x.values.size(); ++i) {
        const size_t k = parameter_of(i);
        y.values.push_back(
            saturated(static_cast<float>(x.values[i] / scale.values[k]), zero.values[k], least, most));
      }
      SCOPED_TRACE(type);
      expect_result("QuantizeLinear", {x, scale, zero}, attributes, y);
    }
  }
}

TEST_F(Quantize, DequantizesEachTypeAndGranularity) {
  for (const auto& [type, least, most] : kTypes) {
    for (const auto& [attributes, shape, parameter_of] : granularities()) {
      const Operand x = random_operand(type, {3, 7, 5}, least, most);
      const Operand scale = random_operand(type == kUint4 ? kFloat16 : kFloat, shape, -8, 8, 0.25);
      const Operand zero = type == kInt4 ? Operand() : random_operand(type, shape, least, most);
      Operand y{scale.type, x.shape};
      for (size_t i = 0; i < x.values.size(); ++i) {
        const size_t k = parameter_of(i);
        y.values.push_back((x.values[i] - (zero.type != 0 ? zero.values[k] : 0)) * scale.values[k]);
      }
      SCOPED_TRACE(type);
      expect_result("DequantizeLinear", {x, scale, zero}, attributes, y);
    }
  }
}

TEST_F(Quantize, TakesTypesFromAttributes) {
  const Operand x{kBFloat16, {3}, {-300, 5, 600}};
  const Operand two{kBFloat16, {}, {2}};
  expect_result("QuantizeLinear", {x, two}, "", {kUint8, {3}, {0, 2, 255}});
  expect_result("QuantizeLinear", {x, two}, int_attribute("output_dtype", 0), {kUint8, {3}, {0, 2, 255}});
  expect_result("QuantizeLinear", {x, two}, int_attribute("output_dtype", kInt4), {kInt4, {3}, {-8, 2, 7}});
  const Operand sums{kInt32, {2}, {-100000, 7}};
  expect_result("QuantizeLinear", {sums, two}, "", {kUint8, {2}, {0, 4}});
  expect_result("DequantizeLinear", {sums, two}, int_attribute("output_dtype", kFloat),
                {kFloat, {2}, {-200000, 14}});
  expect_result("DequantizeLinear", {{kInt8, {1}, {-3}}, two}, "", {kBFloat16, {1}, {-6}});
}

TEST_F(Quantize, DividesInTheStatedPrecision) {
  // 601 / 6 is 100.17, and 603.5 / 6 is 100.58. Around 100 a bfloat16 has steps of 0.5, and around 600 of 4.
  const Operands operands{{kFloat, {2}, {601, 603.5}}, {kFloat, {}, {6}}};
  expect_result("QuantizeLinear", operands, "", {kUint8, {2}, {100, 101}});
  expect_result("QuantizeLinear", operands, int_attribute("precision", kBFloat16), {kUint8, {2}, {100, 100}});
}

TEST_F(Quantize, BlocksMayLieAlongAnOpenAxis) {
  LoadedModel loaded = load(graph_input("x", {"n"}, kInt8) + graph_input("scale", {"m"}) + graph_output("y") +
                                node("DequantizeLinear", {"x", "scale"}, {"y"}, blocks(0, 2)),
                            kOpset);
  EXPECT_EQ(values_of(loaded.run({tensor_of<int8_t>({3}, {1, 2, 3}), tensor_of({2}, Floats{1, 10})}).at(0)),
            (Floats{1, 2, 30}));
}

TEST_F(Quantize, ParametersAreCheckedAgainstAnOpenAxisInEachRun) {
  const auto load_with = [&](const std::string& attributes) {
    return load(graph_input("x", {"n"}, kInt8) + graph_input("scale", {"3"}) + graph_output("y") +
                    node("DequantizeLinear", {"x", "scale"}, {"y"}, attributes + " name: 'tested'"),
                kOpset);
  };
  const HostTensorND scale = tensor_of({3}, Floats{1, 10, 100});
  const auto ones = [](size_t count) { return tensor_of({count}, std::vector<int8_t>(count, 1)); };
  LoadedModel blocked = load_with(blocks(0, 2));
  EXPECT_EQ(values_of(blocked.run({ones(5), scale}).at(0)), (Floats{1, 1, 10, 10, 100}));
  expect_error([&] { blocked.run({ones(4), scale}); }, {"'tested'", "scale has the shape (3), where (2)"});
  expect_error([&] { load_with(int_attribute("axis", 0)).run({ones(1), scale}); },
               {"'tested'", "scale has the shape (3), where (1)"});
}

TEST_F(Quantize, ABlockMayBeFarLongerThanAnOpenAxis) {
  LoadedModel loaded =
      load(graph_input("x", {"n"}, kInt8) + graph_input("scale", {"m"}) + graph_output("y") +
               node("DequantizeLinear", {"x", "scale"}, {"y"},
                    int_attribute("axis", 0) + int_attribute("block_size", int64_t{1} << 50)),
           kOpset);
  EXPECT_EQ(values_of(loaded.run({tensor_of<int8_t>({3}, {1, 2, 3}), tensor_of({1}, Floats{10})}).at(0)),
            (Floats{10, 20, 30}));
}

TEST_F(Quantize, BlockedWeightsKeepTheirEncoding) {
  const Operands operands{random_operand(kUint4, {40, 3}, 0, 15), random_operand(kFloat16, {3, 3}, 1, 9),
                          random_operand(kUint4, {3, 3}, 0, 15)};
  const LoadedModel loaded = load(graph_of("DequantizeLinear", operands, blocks(0, 16), 0), kOpset);
  const ConstantPtr& weights = loaded.model().output("y").type().constant;
  ASSERT_TRUE(weights);
  const Encoding encoding = stated_encoding(*weights).value();
  EXPECT_EQ(encoding[Encoding::kCodes].type, CodeType::kUint4);
  EXPECT_EQ(encoding[Encoding::kScales].type, CodeType::kFloat16);
  EXPECT_EQ(encoding[Encoding::kScales].block, (TensorShape{16, 1}));
}

TEST_F(Quantize, FindsADynamicRangeThatHoldsZero) {
  const auto expect = [&](const Floats& x, const std::vector<uint8_t>& codes, float scale, uint8_t zero) {
    const std::vector<HostTensorND> outputs =
        load(graph_input("x", {"n"}) + graph_output("y") + graph_output("scale") + graph_output("zero") +
             node("DynamicQuantizeLinear", {"x"}, {"y", "scale", "zero"}))
            .run({tensor_of({x.size()}, x)});
    EXPECT_EQ(values_of<uint8_t>(outputs[0]), codes);
    EXPECT_EQ(outputs[1].shape().ndim, 0U);
    EXPECT_EQ(values_of(outputs[1]), Floats{scale});
    EXPECT_EQ(values_of<uint8_t>(outputs[2]), std::vector{zero});
  };
  expect({-10, 3, 500}, {0, 7, 255}, 2, 5);
  expect({51, 127.5}, {102, 255}, 0.5, 0);
  expect({-255, -5}, {0, 250}, 1, 255);
  expect({0, 0}, {0, 0}, 1, 0);
  expect({}, {}, 1, 0);
}

TEST_F(Quantize, RefusesParametersOfWrongShapes) {
  for (const std::string op : {"QuantizeLinear", "DequantizeLinear"}) {
    const auto operands = [&](const std::vector<size_t>& shape) {
      return Operands{random_operand(op[0] == 'Q' ? kFloat : kInt8, {3, 7}, 0, 1),
                      random_operand(kFloat, shape, 1, 2), random_operand(kInt8, shape, 0, 1)};
    };
    expect_shape_refused(op, operands({}), "", 2, {7}, "() or (1)");
    for (const size_t index : {1U, 2U}) {
      expect_shape_refused(op, operands({7}), "", index, {3}, "(7)");
      expect_shape_refused(op, operands({7}), "", index, {3, 7}, "(7)");
      expect_shape_refused(op, operands({3, 2}), blocks(1, 4), index, {3, 1}, "(3, 2)");
    }
    expect_node_refused(op, operands({3, 2}), blocks(1, -4), {"'block_size' cannot be -4"});
    expect_node_refused(op, operands({7}), int_attribute("axis", 2), {"axis 2"});
  }
}

TEST_F(Quantize, RefusesWrongTypes) {
  const Operand one{kFloat, {}, {1}};
  expect_node_refused("DequantizeLinear", {{kInt4, {}, {1}}, one, {kInt8, {}, {0}}}, "",
                      {"must be int4, not int8"});
  expect_node_refused("DequantizeLinear", {one, one}, "", {"cannot dequantise float32"});
  expect_node_refused("DequantizeLinear", {{kInt8, {}, {1}}, {kInt8, {}, {1}}}, "",
                      {"scale must be float32"});
  expect_node_refused("QuantizeLinear", {one, one, one}, "", {"cannot quantise to float32"});
  expect_node_refused("QuantizeLinear", {one, one, {kInt8, {}, {0}}}, int_attribute("output_dtype", kInt4),
                      {"is int4, but its zero point is int8"});
  expect_refused<Unsupported>(graph_of("QuantizeLinear", {one, one}, int_attribute("output_dtype", 17), 1),
                              {"the type float8e4m3fn (node 'tested')"}, kOpset);
}

}  // namespace
}  // namespace inlay::test

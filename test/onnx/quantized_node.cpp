#include "onnx/quantized_node.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "inlay/core/elements.h"

namespace inlay::test {
namespace {

TensorShape shape_of(const std::vector<size_t>& extents) {
  TensorShape shape;
  for (const size_t extent : extents) shape[shape.ndim++] = extent;
  return shape;
}

}  // namespace

HostTensorND Operand::tensor() const {
  using enum DTypeEnum;
  static const std::map<int, DType> kDtypes = {
      {kFloat, Float32}, {kFloat16, Float16}, {kBFloat16, DTypeEnum::BFloat16},
      {kInt64, Int64},   {kInt32, Int32},     {kInt16, Int16},
      {kUint16, Uint16}, {kInt8, Int8},       {kUint8, Uint8},
      {kInt4, Int8},     {kUint4, Uint8},     {kInt2, Int8},
      {kUint2, Uint8},   {kDouble, Float64}};
  return make_real_tensor(values, shape_of(shape), kDtypes.at(type));
}

std::string Operand::fields() const {
  const HostTensorND data = type < kUint4 ? tensor() : [&] {
    const Reals bytes = packed_rows(values, values.size(), type < kUint2 ? 4 : 2);
    return Operand{kUint8, {bytes.size()}, bytes}.tensor();
  }();
  std::string text = fmt::format("data_type: {} ", type);
  for (const size_t extent : shape) text += fmt::format("dims: {} ", extent);
  text += "raw_data: '";
  for (size_t i = 0; i < data.shape().total_nr_elems() * data.dtype().size(); ++i)
    text += fmt::format("\\{:03o}", static_cast<unsigned>(data.raw_ptr()[i]));
  return text + "' ";
}

Operand random_operand(int type, const std::vector<size_t>& shape, int least, int most, double unit) {
  Operand operand{type, shape, Reals(shape_of(shape).total_nr_elems())};
  std::minstd_rand random(operand.values.size() * 7919 + static_cast<size_t>(type));
  for (double& value : operand.values)
    value = unit * (least + static_cast<int>(random() % static_cast<unsigned>(most - least + 1)));
  if (operand.values.size() >= 2) std::ranges::copy(Reals{unit * least, unit * most}, operand.values.begin());
  return operand;
}

Reals packed_rows(const Reals& values, size_t row, int bits) {
  Reals bytes;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t shift = i % row * static_cast<size_t>(bits) % 8;
    if (shift == 0) bytes.push_back(0);
    bytes.back() += (static_cast<int>(values[i]) & ((1 << bits) - 1)) << shift;
  }
  return bytes;
}

double saturated(double x, double zero, double least, double most) {
  return std::clamp(std::nearbyint(x) + zero, least, most);
}

std::string QuantizedNodeTest::graph_of(const std::string& op, const Operands& operands,
                                        const std::string& fields, size_t first_constant) {
  std::string graph = graph_output("y");
  Strings names;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    names.push_back(operand.type == 0 ? "" : fmt::format("x{}", i));
    if (operand.type == 0) continue;
    Strings shape;
    for (const size_t extent : operand.shape) shape.push_back(std::to_string(extent));
    graph += i < first_constant ? graph_input(names[i], shape, operand.type)
                                : fmt::format("initializer {{ name: '{}' {} }} ", names[i], operand.fields());
  }
  return graph + node(op, names, {"y"}, "name: 'tested' " + fields);
}

void QuantizedNodeTest::expect_result(const std::string& op, const Operands& operands,
                                      const std::string& fields, const Operand& expected, double of_largest) {
  for (const size_t first_constant : {operands.size(), size_t{1}, size_t{0}}) {
    std::vector<HostTensorND> inputs;
    for (size_t i = 0; i < first_constant; ++i) {
      if (operands[i].type != 0) inputs.push_back(operands[i].tensor());
    }
    const HostTensorND result =
        load(graph_of(op, operands, fields, first_constant), kOpset).run(inputs).at(0);
    EXPECT_EQ(onnx::compare(result, expected.tensor(), {.of_largest = of_largest}).mismatch, "")
        << op << " with constants from operand " << first_constant << " on, and " << fields;
  }
}

void QuantizedNodeTest::expect_shape_refused(const std::string& op, Operands operands,
                                             const std::string& fields, size_t index,
                                             const std::vector<size_t>& wrong, const std::string& expected) {
  operands.at(index) = random_operand(operands.at(index).type, wrong, 1, 1);
  const std::string given = to_string(Dims(wrong.begin(), wrong.end()));
  expect_node_refused(op, operands, fields,
                      {fmt::format("has the shape {}, where {} is expected", given, expected)});
}

}  // namespace inlay::test

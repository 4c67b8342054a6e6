// Operators that make a tensor out of attributes and shapes.

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

using opr::ImmutableTensor;

Results constant(NodeView& node) {
  SymbolVarArray values;
  CodeType sub_byte = CodeType::kNone;
  const auto add = [&](const auto& tensor) {
    values.push_back(ImmutableTensor::make(node.graph(), tensor, node.config()));
  };
  for (const char* attribute : {"value", "sparse_value"}) {
    if (const auto tensor = node.find<TensorValue>(attribute)) {
      add(tensor->constant);
      sub_byte = tensor->sub_byte;
    }
  }
  if (const auto number = node.find<float>("value_float")) add(Scalar(*number).to_tensor(dtype::Float32()));
  if (const auto number = node.find<int64_t>("value_int")) add(Scalar(*number).to_tensor(dtype::Int64()));
  if (const auto list = node.find<Integers>("value_ints"))
    add(make_integer_tensor(*list, {list->size()}, dtype::Int64()));
  if (const auto list = node.find<std::vector<float>>("value_floats")) {
    add(make_real_tensor(std::vector<double>(list->begin(), list->end()), {list->size()}, dtype::Float32()));
  }
  if (values.size() != 1) fail("it must have one value, not {}", values.size());
  return {values[0], sub_byte};
}

Results constant_of_shape(NodeView& node) {
  const std::optional<TensorValue> given = node.find<TensorValue>("value");
  const SymbolVar value = given ? ImmutableTensor::make(node.graph(), given->constant)
                                : ImmutableTensor::make(node.graph(), Scalar(0).to_tensor(dtype::Float32()));
  return {opr::constant_of_shape(node.input(0), value, node.config()),
          given ? given->sub_byte : CodeType::kNone};
}

Results eye_like(NodeView& node) {
  const SymbolVar input = node.input(0);
  return opr::eye_like(input, node.get("dtype", input.dtype()), node.get<int64_t>("k", 0), node.config());
}

Results one_hot(NodeView& node) {
  return opr::one_hot(node.input(0), node.input(1), node.input(2), node.get("axis", -1), node.config());
}

Results range(NodeView& node) {
  // Each element is computed from its position, so no rounding builds up.
  node.ignore("stash_type");
  return opr::range(node.input(0), node.input(1), node.input(2), node.config());
}

Results trilu(NodeView& node) {
  return opr::trilu(node.input(0), node.optional_input(1), node.get("upper", true), node.config());
}

constexpr Lowering kLowerings[] = {
    {"Constant", 1, constant}, {"ConstantOfShape", 9, constant_of_shape},
    {"EyeLike", 9, eye_like},  {"OneHot", 9, one_hot},
    {"Range", 11, range},      {"Trilu", 14, trilu},
};

}  // namespace

std::span<const Lowering> constant_lowerings() { return kLowerings; }

}  // namespace inlay::onnx

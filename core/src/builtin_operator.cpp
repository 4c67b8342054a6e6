#include "inlay/core/builtin_operator.h"

#include <typeinfo>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/core/stored_constant.h"

namespace inlay {

Attributes BuiltinOperator::attributes() const {
  // Writing attributes changes no field.
  return Fields::write([this](Fields& fields) { const_cast<BuiltinOperator*>(this)->visit_fields(fields); });
}

VarFlag Source::output_flags(size_t) const {
  return VarFlag::PERSISTENT_DEVICE_VALUE | VarFlag::NO_MEM_RECLAIM |
         VarFlag::DISALLOW_RT_FORCE_DYNAMIC_MEM_ALLOC;
}

std::optional<std::string> InputSource::parameters() const {
  if (!param_.tensor) return std::nullopt;
  return fmt::format("{} {} {}", static_cast<const void*>(param_.tensor.get()),
                     param_.declared_shape ? to_string(*param_.declared_shape) : "", param_.replans);
}

VarTypes InputSource::infer(InferContext&) const {
  return {{param_.dtype, param_.declared_shape ? *param_.declared_shape : to_dims(param_.tensor->shape())}};
}

std::optional<std::string> ConstantSource::parameters() const {
  return preferred_.to_string() + " " + identity_of(*constant_);
}

VarTypes ConstantSource::infer(InferContext&) const { return {type_of_constant(constant_)}; }

void DimValuesOp::visit_fields(Fields& fields) {
  fields("dtype", type_.dtype);
  fields("shape", type_.shape);
  fields("values", type_.values ? *type_.values : type_.values.emplace());
}

void CopyOp::visit_fields(Fields& fields) {
  std::string source = param_.source.valid() ? param_.source.to_string() : "";
  fields("source", source);
  if (fields.is_reading() && !source.empty()) param_.source = CompNode::load(source);
  fields("transfers", param_.transfers);
  fields("inserted", param_.inserted);
}

VarTypes CopyOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  return {{.dtype = context.input(0).dtype, .shape = context.input(0).shape}};
}

VarType type_of_constant(ConstantPtr constant) {
  const TensorLayout& layout = constant->layout();
  VarType type{layout.dtype, to_dims(layout)};
  const size_t count = layout.total_nr_elems();
  // A uint64 may not fit a dim.
  if (!layout.dtype.is_float() && layout.dtype != dtype::Uint64() && count <= VarType::kMaxValues) {
    const HostTensorND data = constant->load();
    type.values.emplace();
    for (size_t i = 0; i < count; ++i) {
      type.values->emplace_back(load_integer(data.raw_ptr() + i * layout.dtype.size(), layout.dtype));
    }
  }
  type.constant = std::move(constant);
  return type;
}

std::string identity_of(const Constant& constant) {
  const TensorLayout& layout = constant.layout();
  // Floats are compared only when they are too few to be weights, which planning must not read.
  const size_t most = layout.dtype.is_float() ? 8 : VarType::kMaxValues;
  const auto data = layout.total_nr_elems() <= most ? try_load(constant) : std::nullopt;
  if (!data) return fmt::format("#{}", constant.id());
  std::string text = layout.dtype.name() + layout.to_string();
  if (!data->empty()) text.append(reinterpret_cast<const char*>(data->raw_ptr()), layout.span().dist_byte());
  return text;
}

std::string identity_of(const Operator& op) {
  const std::optional<std::string> parameters = op.parameters();
  if (!parameters) return fmt::format("@{}", static_cast<const void*>(&op));
  return fmt::format("{} {}:{}", typeid(op).name(), parameters->size(), *parameters);
}

}  // namespace inlay

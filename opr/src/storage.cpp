#include "inlay/opr/storage.h"

#include <bit>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/make.h"
#include "inlay/opr/utility_ops.h"
#include "operator_kind.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

constexpr int64_t kMaxAlignment = int64_t{1} << 30;

class ShapeOfOp final : public BuiltinOperator {
 public:
  explicit ShapeOfOp(std::optional<int> axis) : axis_(axis) {}
  std::string_view name() const override { return "shape_of"; }
  bool takes_any_rank() const override { return true; }
  void visit_fields(Fields& fields) override { fields("axis", axis_); }
  OperatorTraits traits() const override { return {.pure = true, .outputs_on_host = true}; }
  InputUse input_use(size_t) const override { return InputUse::kShape; }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 1, 1);
    const Dims& shape = context.input(0).shape;
    const Dims values = axis_ ? Dims{shape[normalize_axis(*axis_, shape.size())]} : shape;
    return {{dtype::Int64(), {values.size()}, values}};
  }

 private:
  std::optional<int> axis_;
};

// Inputs: the destination, then the shapes.
class ShapeFuncOp final : public BuiltinOperator {
 public:
  ShapeFuncOp(OperatorPtr described, VarTypes its_inputs, size_t its_output)
      : described_(std::move(described)), its_inputs_(std::move(its_inputs)), its_output_(its_output) {}
  std::string_view name() const override { return "shape_func"; }
  std::optional<std::string> parameters() const override { return std::nullopt; }
  // Not pure, or folding would take away the step that writes the destination.
  OperatorTraits traits() const override { return {.outputs_on_host = true}; }
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  // Writing the destination is what the operator means, on every back end.
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.overwrites = {{.output = 0, .input = 0}}};
  }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, its_inputs_.size() + 1, its_inputs_.size() + 1);
    VarTypes imagined = its_inputs_;
    for (size_t i = 0; i < imagined.size(); ++i) {
      const Dims shape = integer_operand(context.input(i + 1), "a shape");
      if (shape.size() != imagined[i].rank()) fail("shape {} must have {} entries", i, imagined[i].rank());
      if (described_->input_use(i) != InputUse::kHostValue) imagined[i] = {imagined[i].dtype, shape};
    }
    const Dims answer = infer_outputs(*described_, imagined, "").outputs.at(its_output_).shape;
    const VarType& destination = context.input(0);
    if (!destination.dtype.is_integer() || destination.shape != Dims{answer.size()}) {
      fail("the destination must be an integer vector of {}", answer.size());
    }
    for (const Dim& extent : answer) {
      context.require_at_least(integer_limits(destination.dtype).second, extent,
                               fmt::format("the largest {}", destination.dtype.name()));
    }
    return {{destination.dtype, destination.shape, answer}};
  }

 private:
  OperatorPtr described_;
  VarTypes its_inputs_;
  size_t its_output_;
};

// Inputs: the storage, the offset and the shape.
class AllocTensorOp final : public ViewOp {
 public:
  explicit AllocTensorOp(DType dtype) : dtype_(dtype) {}
  std::string_view name() const override { return "alloc_tensor"; }
  void visit_fields(Fields& fields) override { fields("dtype", dtype_); }
  bool accepts_strides(size_t) const override { return false; }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 3, 3);
    if (context.input(0).dtype != dtype::Uint8() || context.input(0).rank() != 1) {
      fail("the storage must be a uint8 vector");
    }
    return {{dtype_, integer_operand(context.input(2), "the shape")}};
  }

 private:
  View view(std::span<const VarType> inputs, const VarType&) const override {
    return BytesView{scalar_operand(inputs[1], "the offset")};
  }

  DType dtype_;
};

}  // namespace

OperatorKinds storage_kinds() {
  return {OperatorKind::of<ShapeOfOp>("shape_of", std::nullopt),
          OperatorKind::of<AllocTensorOp>("alloc_tensor", DType())};
}

VarTypes AllocStorageOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  VarType storage{dtype::Uint8(), {scalar_operand(context.input(0), "the size")}};
  const Dim alignment = scalar_operand(context.input(1), "the alignment");
  // Without its alignment the storage cannot be planned, whatever its size.
  if (!alignment.is_constant()) return {{dtype::Uint8(), {Dim::unknown()}}};
  storage.alignment = static_cast<size_t>(alignment.value());
  if (!std::has_single_bit(storage.alignment) || alignment.value() < 0 || alignment.value() > kMaxAlignment) {
    fail("the alignment must be a power of two up to {}, not {}", kMaxAlignment, alignment.value());
  }
  return {storage};
}

SymbolVar GetVarShape::make(SymbolVar input, std::optional<int> axis, const OperatorNodeConfig& config) {
  return make_var<ShapeOfOp>({input}, config, axis);
}

SymbolVar ShapeFunc::make(SymbolVar result, const SymbolVarArray& shapes, SymbolVar destination,
                          const OperatorNodeConfig& config) {
  if (!result.node()) fail("shape_func was given an empty var");
  const OperatorNodeBase& described = *result.node()->owner_opr();
  VarTypes its_inputs;
  for (const VarNode* input : described.input()) its_inputs.push_back(input->type());
  SymbolVarArray inputs{destination};
  inputs.insert(inputs.end(), shapes.begin(), shapes.end());
  return make_var<ShapeFuncOp>(inputs, config, described.op(), std::move(its_inputs),
                               result.node()->id() - described.output(0)->id());
}

SymbolVar AllocStorage::make(SymbolVar size, SymbolVar alignment, const OperatorNodeConfig& config) {
  return make_var<AllocStorageOp>({size, alignment}, config);
}

SymbolVar AllocTensor::make(SymbolVar storage, SymbolVar offset, SymbolVar shape, DType dtype,
                            const OperatorNodeConfig& config) {
  return make_var<AllocTensorOp>({storage, offset, shape}, config, dtype);
}

}  // namespace inlay::opr

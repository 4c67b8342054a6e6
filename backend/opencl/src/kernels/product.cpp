#include "kernels/product.h"

#include <fmt/format.h>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "launch/formula_text.h"

namespace inlay::opencl {
namespace {

constexpr size_t kWeightsInput = 1;
constexpr size_t kFirstOperandInput = 2;
/// With more, the arguments could pass the 1,024 bytes that every device takes.
constexpr size_t kMostOperands = kMostSlots - kFirstOperand;

/// A work-group's items stand `down` by `kGroupItems / down`, and each has `rows` by `columns` sums.
struct TileShape {
  const char* name;
  int64_t down;
  int64_t rows;
  int64_t columns;

  int64_t count_groups(const Product& product) const {
    return divide_up(product.rows.count(), down * rows) *
           divide_up(product.columns.extent, kGroupItems / down * columns);
  }
};

constexpr TileShape kLargeTile{"large_tiles", 8, 8, 8};
constexpr TileShape kSmallTile{"small_tiles", 8, 4, 4};
constexpr TileShape kFlatTile{"flat_tiles", 4, 1, 4};

std::string read_operand(size_t index, DType dtype) {
  return load_from_list("OPERANDS", index, dtype, fmt::format("at.of[FIRST_OPERAND + {}]", index));
}

}  // namespace

bool ProductKernel::suits(const opr::ProductOp& op, const KernelRequest& request) {
  return (op.is_integer() || is_computed_in_float32(request.inputs[0].dtype)) &&
         request.inputs.size() - kFirstOperandInput <= kMostOperands &&
         (!op.epilogue() || can_write(*op.epilogue()));
}

ProductKernel::ProductKernel(Queue& queue, const KernelRequest& request, const Dim& depth, bool is_direct)
    : ProgramKernel(queue),
      op_(std::static_pointer_cast<const opr::ProductOp>(request.op)),
      result_(request.outputs[0].dtype),
      has_long_sums_(!op_->is_integer() &&
                     upper_bound({&depth, 1}, BoundMethod::kInterval).value_or(INT64_MAX) > kSectionTerms),
      is_direct_(is_direct) {
  for (const VarType& input : request.inputs) dtypes_.push_back(input.dtype);
  if (const Packing* const packing = packing_of(request, kWeightsInput)) {
    packing_ = *packing;
    unpacked_layout_ = {evaluate_shape(request.inputs[kWeightsInput].shape), dtypes_[kWeightsInput]};
  }
}

std::string ProductKernel::write_epilogue() const {
  const auto zero_point = [&](std::string_view name, size_t number) {
    const size_t operand = op_->factor_and_bias_count() - kFirstOperandInput + number;
    return fmt::format("INLINE SUM {}(Offsets at OPERANDS) {{ return {}; }}\n", name,
                       op_->is_integer() ? read_operand(operand, dtype::Int32()) : "0");
  };
  const auto read = [&](size_t input, DType dtype) -> std::string {
    return input == 0 ? "sum" : read_operand(op_->own_input_count() - kFirstOperandInput + input - 1, dtype);
  };
  return zero_point("data_zero", 0) + zero_point("weight_zero", 1) +
         "INLINE result_type epilogue(SUM sum, Offsets at OPERANDS) {\n" +
         (op_->has_bias() ? fmt::format("sum += {};\n", read_operand(0, dtypes_[kFirstOperandInput])) : "") +
         (op_->epilogue() ? write_formula(*op_->epilogue(), read) : "return sum;\n") + "}\n";
}

std::string ProductKernel::write_prologue() const {
  const std::optional<opr::ProductOp::Prologue>& prologue = op_->prologue();
  const auto read = [&](size_t input, DType dtype) -> std::string {
    if (input == prologue->data_input) return "x";
    const size_t operand = input - (input > prologue->data_input ? 1 : 0);
    return load_from_list("PROLOGUE", operand, dtype, fmt::format("channel * steps->of[{}]", operand));
  };
  return fmt::format("typedef struct {{ int of[{}]; }} PrologueSteps;\n", prologue_operands() + 1) +
         "INLINE SUM prologue(input_type x, int channel, const PrologueSteps* steps PROLOGUE) {\n" +
         (prologue ? write_formula(prologue->formula, read) : "return x;\n") + "}\n";
}

Source ProductKernel::source() const {
  // Unsigned sums wrap.
  const std::string_view sum = op_->is_integer() ? "uint" : "float";
  Source source(kFirstOperand + operand_count(), kProductAxes);
  source.add(cl::formula)
      .add(cl::window)
      .define("SUM", sum)
      .define("add_product(a, b, c)", op_->is_integer() ? "((a) * (b) + (c))" : "multiply_add(a, b, c)")
      .define("IS_PACKED", packing_.has_value())
      .define("SECTION_TERMS", has_long_sums_ ? kSectionTerms : 0)
      .define_tensor("result", result_)
      .define_tensor("input", dtypes_[0])
      .define_tensor("weights", dtypes_[kWeightsInput])
      .define_list("OPERANDS", operand_count())
      .define_list("PROLOGUE", prologue_operands());
  if (packing_) add_packed_reader(source, *packing_);
  source.add(write_prologue()).add(write_epilogue()).add(cl::product);
  if (is_direct_) return source.add(cl::direct_product);
  for (const TileShape& tile : {kLargeTile, kSmallTile, kFlatTile}) {
    source.define("NAME", tile.name)
        .define("DOWN", tile.down)
        .define("ROWS", tile.rows)
        .define("COLUMNS", tile.columns)
        .define("VECTOR", fmt::format("{}{}", sum, tile.columns))
        .define("load_vector", fmt::format("vload{}", tile.columns))
        .define("store_vector", fmt::format("vstore{}", tile.columns))
        .add(cl::tiled_product);
  }
  return source;
}

const TensorLayout& ProductKernel::weight_layout(const KernelContext& context) const {
  return packing_ ? unpacked_layout_ : context.input(kWeightsInput).layout();
}

Axes ProductKernel::result_axes(const KernelContext& context) const {
  Axes axes = axes_of(context.output(0).layout());
  for (size_t i = 0; i < operand_count(); ++i) {
    const bool is_bias = i == 0 && op_->has_bias();
    put_strides(axes, kFirstOperand + i, context.input(kFirstOperandInput + i).layout(),
                is_bias ? axes.size() - 2 : 0);
  }
  return axes;
}

bool ProductKernel::varies_weight_zero(const Axis& axis) const {
  return op_->is_integer() &&
         axis.steps[kFirstOperand + op_->own_input_count() - kFirstOperandInput - 1] != 0;
}

// All tiles give the same bits, so the choice may follow the device and this run's sizes.
const char* ProductKernel::choose_kernel(const Product& product, int64_t matrices, int64_t& groups) const {
  constexpr int64_t kGroupsForAUnit = 4;
  const auto units = static_cast<int64_t>(queue().context().info().compute_units);
  const int64_t large = kLargeTile.count_groups(product);
  // A large tile has four small ones, and takes about as long as three.
  const bool is_large =
      large * matrices >= kGroupsForAUnit * units && 3 * large <= kSmallTile.count_groups(product);
  const TileShape& tile = product.rows.count() <= 2 * kFlatTile.down ? kFlatTile
                          : is_large                                 ? kLargeTile
                                                                     : kSmallTile;
  groups = tile.count_groups(product) * matrices;
  return tile.name;
}

void ProductKernel::multiply(Product product, const KernelContext& context) const {
  const WeightSlice slice = context.weight_slice
                                ? *context.weight_slice
                                : WeightSlice{0, product.instances.count(), 0, product.columns.extent};
  product.instances.skip(product.columns, slice.first_column);
  product.columns.extent = slice.columns;
  int64_t groups = divide_up(product.rows.count() * slice.matrices * slice.columns, kGroupItems);
  Launch call = launch(is_direct_ ? "direct" : choose_kernel(product, slice.matrices, groups));
  call.tensor(context.output(0))
      .tensor(context.input(0))
      .tensor(context.input(kWeightsInput))
      .walk(product.rows)
      .walk(product.instances)
      .number(slice.first_matrix)
      .number(product.first_weight)
      .number(slice.columns)
      .slots(product.columns.steps);
  product.window.pass(call);
  packing_ ? pass_packed(call, *packing_, slice.columns) : static_cast<void>(call.number(0));
  Slots channel_steps{};
  for (size_t i = 0; i < prologue_operands(); ++i) {
    // No axis but the channels' has an extent above 1, so no other has a stride here.
    const TensorLayout& layout = context.inputs.last(prologue_operands())[i]->layout();
    for (size_t axis = 0; axis < layout.ndim; ++axis) channel_steps[i] += stride_of(layout, axis);
  }
  call.numbers(std::span(channel_steps).first(prologue_operands() + 1))
      .tensors(context.inputs.subspan(kFirstOperandInput));
  if (is_direct_) call.number(slice.matrices);
  call.over_groups(groups);
}

}  // namespace inlay::opencl

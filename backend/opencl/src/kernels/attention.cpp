#include <fmt/format.h>

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/attention_op.h"
#include "kernels/families.h"
#include "launch/formula_text.h"
#include "launch/launch.h"

namespace inlay::opencl {
namespace {

using opr::AttentionOp;
using opr::Mode;

constexpr size_t kBatchAxes = 3;
constexpr int64_t kQueriesInGroup = 8;

/// `x` is the score, and `y` the operand.
std::string expression_of(const AttentionOp::ScoreTerm& term) {
  switch (term.mode) {
    case Mode::ADD: return "x + y";
    case Mode::SUB: return "x - y";
    case Mode::MUL: return "x * y";
    case Mode::TRUE_DIV: return "x / y";
    case Mode::MAX: return "select(x, y, y > x || isnan(y))";
    case Mode::MIN: return "select(x, y, y < x || isnan(y))";
    case Mode::TANH: return "tanh(x)";
    default: return fmt::format("select(x, (float8){}, y != 0)", float_literal(term.fill));
  }
}

class AttentionKernel final : public ProgramKernel {
 public:
  AttentionKernel(Queue& queue, AttentionOp::Param param, const KernelRequest& request)
      : ProgramKernel(queue), param_(std::move(param)) {
    for (const VarType& input : request.inputs) dtypes_.push_back(input.dtype);
    const Dims& keys = request.inputs[AttentionOp::kKey].shape;
    for (const Dim& extent : {keys[keys.size() - 2], param_.shape.back()}) {
      const int64_t most = upper_bound({&extent, 1}, BoundMethod::kInterval).value_or(INT64_MAX);
      head_size_ = std::max(head_size_,
                            divide_up(std::min(most, AttentionOp::kMaxHeadSize), kGroupItems) * kGroupItems);
    }
  }

  void run(KernelContext& context) const override {
    boost::container::static_vector<TensorLayout, kMostSlots> layouts{
        in_logical_order(context.output(0).layout())};
    for (const DeviceTensorND* input : context.inputs) layouts.push_back(input->layout());
    TensorLayout& queries = layouts[1 + AttentionOp::kQuery] =
        in_logical_order(layouts[1 + AttentionOp::kQuery]);
    const TensorLayout& whole = layouts[0];
    const size_t rows = whole.ndim - 2;

    boost::container::static_vector<int64_t, 4 + kBatchAxes + 2 * (1 + kBatchAxes) * kMostSlots> shape{
        whole.extent(rows), layouts[1 + AttentionOp::kValue].extent(rows), queries.extent(rows + 1),
        whole.extent(rows + 1)};
    for (const size_t axis : {rows, rows + 1}) {
      for (const TensorLayout& layout : layouts) shape.push_back(stride_of(layout, axis));
    }
    int64_t heads = 1;
    for (size_t level = 0; level < kBatchAxes; ++level) {
      const bool exists = level < rows;
      const size_t axis = rows - 1 - level;
      shape.push_back(exists ? whole.extent(axis) : 1);
      heads *= shape.back();
      for (const TensorLayout& layout : layouts) shape.push_back(exists ? stride_of(layout, axis) : 0);
      for (const TensorLayout& layout : layouts)
        shape.push_back(exists ? whole.extent(axis) / std::max<int64_t>(layout.extent(axis), 1) : 1);
    }
    launch("attention")
        .tensor(context.output(0))
        .tensors(context.inputs.first(AttentionOp::kFirstOperand))
        .numbers({shape.data(), shape.size()})
        .value(param_.scale)
        .tensors(context.inputs.subspan(AttentionOp::kFirstOperand))
        .over_groups(heads * divide_up(whole.extent(rows), kQueriesInGroup));
  }

 private:
  TensorLayout in_logical_order(const TensorLayout& stored) const {
    TensorLayout logical = stored;
    for (size_t axis = 0; axis < stored.ndim; ++axis) {
      logical[param_.order[axis]] = stored[axis];
      logical.stride[param_.order[axis]] = stored.stride[axis];
    }
    return logical;
  }

  std::string read_operand(size_t number, std::string_view column) const {
    return load_from_list("OPERANDS", number, dtypes_[AttentionOp::kFirstOperand + number],
                          fmt::format("ELEMENT_IN(shape, FIRST_OPERAND + {}, row, {})", number, column));
  }

  void write_score_terms(Source& source) const {
    source.add(
        "INLINE float8 apply_score_terms(float8 x, const Shape* shape, Offsets head, int8 rows, int key "
        "OPERANDS) {\n");
    source.add("float8 y;\n");
    size_t operand = 0;
    for (const AttentionOp::ScoreTerm& term : param_.score_terms) {
      if (term.has_operand()) {
        const std::string value = read_operand(operand, "key");
        source.define("READ(row)", dtypes_[AttentionOp::kFirstOperand + operand++] != dtype::Bool()
                                       ? value
                                       : fmt::format("({} ? {} : {})", value, float_literal(term.if_true),
                                                     float_literal(term.if_false)));
        source.add("y = BY_ROW(READ);\n");
      }
      source.add(fmt::format("x = {};\n", expression_of(term)));
    }
    source.add("return x;\n}\n");
    source.add(fmt::format(
        "INLINE bool is_blank(const Shape* shape, Offsets head, int row OPERANDS) {{ return {}; }}\n",
        param_.has_blanks ? read_operand(operand, "0") + " != 0" : "false"));
  }

  Source source() const override {
    Source source(dtypes_.size() + 1, kBatchAxes);
    source.add(cl::attention_shape)
        .define("HEAD_SIZE", head_size_)
        .define("ZEROES_NAN", param_.zeroes_nan)
        .define_tensor("result", param_.dtype)
        .define_tensor("query", dtypes_[AttentionOp::kQuery])
        .define_tensor("key", dtypes_[AttentionOp::kKey])
        .define_tensor("value", dtypes_[AttentionOp::kValue])
        .define_list("OPERANDS", dtypes_.size() - AttentionOp::kFirstOperand);
    write_score_terms(source);
    return source.add(cl::attention);
  }

  AttentionOp::Param param_;
  std::vector<DType> dtypes_;
  int64_t head_size_ = kGroupItems;
};

}  // namespace

std::unique_ptr<Kernel> make_attention_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<AttentionOp>(request.op);
  if (!op || op->param().shape.size() > kBatchAxes + 2 || request.inputs.size() >= kMostSlots) return nullptr;
  return std::make_unique<AttentionKernel>(queue, op->param(), request);
}

}  // namespace inlay::opencl

#include <algorithm>
#include <utility>

#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/matmul_op.h"
#include "magnitudes.h"
#include "piecewise_folds.h"
#include "quantized_editor.h"

namespace inlay::rewrite {
namespace {

using opr::Formula;
using opr::Mode;
using Sums = opr::ProductOp::Sums;

/// Products of more terms could wrap in int32, where the float32 ones that they replace do not.
constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);

class IntegerProductBuilder {
 public:
  IntegerProductBuilder(QuantizedEditor& editor, const Node& product)
      : editor_(editor), product_(product), conv_(as<opr::ConvOp>(product.op)) {}

  void run() const {
    const auto& op = static_cast<const opr::ProductOp&>(*product_.op);
    if (op.is_integer() || op.epilogue() || op.prologue()) return;
    const std::optional<QuantizedEditor::Codes> data = editor_.codes_of(product_.inputs[0], product_);
    if (!data || !has_short_sums() || (op.has_bias() && !constant_of(product_.inputs[2]))) return;
    const std::optional<Weights> weights = find_weights();
    if (!weights) return;
    // The largest scale decides, since those of dead channels may underflow without harm.
    const double sum_scale = Magnitudes::of(weights->scales).most * data->quantization.scale;
    if (!Magnitudes::is_normal_float(sum_scale)) return;

    const ValueId sums = editor_.add(
        integer_operator(),
        {data->value, weights->codes, editor_.add_scalar(data->quantization.zero, dtype::Int32(), product_),
         editor_.add_constant(weights->zeros, product_)},
        {dtype::Int32(), editor_.shape(product_.outputs[0])}, product_);
    if (!editor_.has_kernel_for(sums)) return;

    // A quantisation that follows has its division moved into the constants.
    const Node* const quantize = editor_.only_reader(product_.outputs[0], product_);
    std::optional<Quantization> result = editor_.as_quantize(quantize);
    if (result && !can_divide_constants(sum_scale, result->scale)) result.reset();
    const float divisor = result ? std::exchange(result->scale, 1) : 1;
    ValueId value = editor_.add_cast(sums, dtype::Float32(), product_);
    value = editor_.add_maths(Mode::MUL, value,
                              add_scaled(weights->scales, data->quantization.scale, divisor), product_);
    if (op.has_bias())
      value = editor_.add_maths(Mode::ADD, value,
                                add_scaled(by_column(constant_of(product_.inputs[2])), 1, divisor), product_);
    if (result) value = editor_.add_quantize(value, *result, product_);
    editor_.replace_by_maker(result ? *quantize : product_, value);
  }

 private:
  struct Weights {
    ValueId codes;
    /// The zero points and the scales have shapes that broadcast to the product's result.
    ConstantPtr zeros;
    ConstantPtr scales;
  };

  ConstantPtr constant_of(ValueId id) const {
    const ConstantPtr& constant = editor_.program().values[id].type.constant;
    return editor_.is_constant_for(id, product_) && !constant->layout().is_empty() ? constant : nullptr;
  }

  /// Whether the scale of the sums stays a normal float when divided, and the bias finite.
  bool can_divide_constants(double sum_scale, float divisor) const {
    const bool has_bias = static_cast<const opr::ProductOp&>(*product_.op).has_bias();
    const double bias = has_bias ? Magnitudes::of(constant_of(product_.inputs[2])).most : 0;
    return Magnitudes::is_normal_float(sum_scale / divisor) &&
           Magnitudes::is_normal_float(std::max(sum_scale, bias) / divisor);
  }

  /// The axis of the weights that runs along the result's columns or channels.
  std::optional<size_t> column_axis() const {
    const size_t rank = editor_.shape(product_.inputs[1]).size();
    if (!conv_) return rank > 1 ? std::optional(rank - 1) : std::nullopt;
    if (!conv_->param().transposed) return 0;
    return conv_->param().groups == 1 ? std::optional<size_t>(1) : std::nullopt;
  }

  bool has_short_sums() const {
    Dims terms = editor_.shape(product_.inputs[conv_ ? 1 : 0]);
    if (conv_) terms[conv_->param().transposed ? 1 : 0] = 1;
    // Only attention has sums without a bound, and its probabilities add up to about 1.
    return most_elements(std::span(terms).last(conv_ ? terms.size() : 1)).value_or(0) <= kMostTerms;
  }

  OperatorPtr integer_operator() const {
    if (!conv_) return std::make_shared<const opr::MatMulOp>(Sums::kInt32);
    opr::ConvOp::Param param = conv_->param();
    param.has_bias = param.sums_directly = false;
    return std::make_shared<const opr::ConvOp>(std::move(param), Sums::kInt32);
  }

  ConstantPtr by_column(const ConstantPtr& values) const {
    const size_t count = values->layout().total_nr_elems();
    TensorShape shape;
    shape.ndim = count == 1 ? 0 : conv_ ? conv_->param().axes.size() + 1 : 1;
    for (size_t axis = 0; axis < shape.ndim; ++axis) shape[axis] = axis == 0 ? count : 1;
    return editor_.cache().get<Constant>(fmt::format("columns {} {}", values->id(), shape.ndim),
                                         [&] { return reshaped(values, shape); });
  }

  bool varies_by_column_alone(const Blocked& part) const {
    for (size_t axis = 0; part.values && axis < part.block.ndim; ++axis) {
      if (!part.is_uniform(axis) && (axis != column_axis() || part.block[axis] > 1)) return false;
    }
    return true;
  }

  /// As int32. Null unless they are zero points of this dtype.
  ConstantPtr zero_points(const Blocked& part, DType codes) const {
    if (!part.values) return editor_.scalar_constant(0, dtype::Int32());
    const std::optional<HostTensorND> stored = try_load(*by_column(part.values));
    if (!stored) return nullptr;
    std::vector<double> values(stored->shape().total_nr_elems());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = load_real(stored->raw_ptr() + i * stored->dtype().size(), stored->dtype());
      if (!is_zero_point(values[i], codes)) return nullptr;
    }
    return std::make_shared<const Constant>(make_real_tensor(values, stored->shape(), dtype::Int32()));
  }

  std::optional<Weights> find_weights() const {
    if (const std::optional<QuantizedEditor::Codes> codes = editor_.codes_of(product_.inputs[1], product_)) {
      return Weights{codes->value, editor_.scalar_constant(codes->quantization.zero, dtype::Int32()),
                     editor_.scalar_constant(codes->quantization.scale, dtype::Float32())};
    }
    const ConstantPtr constant = constant_of(product_.inputs[1]);
    const std::optional<Encoding> encoding = constant ? stated_encoding(*constant) : std::nullopt;
    if (!encoding || !encoding->is_compact() || !encoding->has(Encoding::kScales) ||
        encoding->has(Encoding::kOffsets))
      return std::nullopt;
    const auto& [codes, zeros, scales, offsets] = encoding->parts;
    if (bits_of(codes.type) != 8 || !varies_by_column_alone(zeros) || !varies_by_column_alone(scales))
      return std::nullopt;
    const ConstantPtr whole_zeros = zero_points(zeros, codes.values->layout().dtype);
    if (!whole_zeros) return std::nullopt;
    return Weights{
        editor_.add_constant(editor_.shared_part(*constant, *encoding, Encoding::kCodes), product_),
        whole_zeros, by_column(editor_.shared_part(*constant, *encoding, Encoding::kScales))};
  }

  /// Adds the constant `values * factor / divisor`.
  ValueId add_scaled(const ConstantPtr& values, float factor, float divisor) const {
    const auto make = [&] {
      Formula formula;
      uint8_t term = formula.cast(formula.input(0, values->layout().dtype), dtype::Float32());
      term = formula.apply(Mode::MUL, std::array{term, formula.constant(factor)});
      formula.apply(Mode::TRUE_DIV, std::array{term, formula.constant(divisor)});
      return folded(std::move(formula), {values}, *editor_.program().cpu);
    };
    return editor_.add_constant(
        editor_.cache().get<Constant>(fmt::format("scaled {} {} {}", values->id(), factor, divisor), make),
        product_);
  }

  QuantizedEditor& editor_;
  const Node& product_;
  /// Null for a matrix product.
  const opr::ConvOp* conv_;
};

}  // namespace

void make_integer_product(QuantizedEditor& editor, const Node& product) {
  IntegerProductBuilder(editor, product).run();
}

}  // namespace inlay::rewrite

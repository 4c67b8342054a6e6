#include "inlay/rewrite/split_norms.h"

#include <algorithm>

#include "editor.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/normalization_ops.h"

namespace inlay::rewrite {
namespace {

using opr::Formula;
using opr::Mode;
using opr::MomentsOp;
using opr::NormalizeOp;

/// A norm over fewer elements can be tiled finely enough along its other axes.
constexpr int64_t kLeastElements = 256;

uint8_t apply(Formula& formula, Mode mode, std::initializer_list<uint8_t> operands) {
  return formula.apply(mode, {operands.begin(), operands.size()});
}

/// Inputs: the mean and the variance.
OperatorPtr inverse_deviation(const NormalizeOp::Param& param) {
  Formula formula;
  const uint8_t mean = formula.input(0, dtype::Float32());
  uint8_t squares = formula.input(1, dtype::Float32());
  if (!param.centers) squares = apply(formula, Mode::ADD, {squares, apply(formula, Mode::MUL, {mean, mean})});
  const uint8_t sum = apply(formula, Mode::ADD, {squares, formula.constant(param.epsilon)});
  const uint8_t deviation = apply(formula, Mode::SQRT, {sum});
  apply(formula, Mode::TRUE_DIV, {formula.constant(1), deviation});
  return std::make_shared<const opr::ElementwiseOp>(std::move(formula));
}

class NormSplitter {
 public:
  NormSplitter(Editor& editor, const Node& norm, const NormalizeOp::Param& param)
      : editor_(editor), norm_(norm), param_(param), source_(norm.inputs[0]), shape_(editor.shape(source_)) {}

  bool is_worth_splitting(size_t least_bytes) const {
    const DType dtype = editor_.dtype(source_);
    if (dtype == dtype::Float64() || param_.axis >= shape_.size()) return false;
    // A layer norm of tokens has one short axis, and a scale for each position on it.
    if (param_.axis + 1 == shape_.size() && varies_along_last_axis(norm_.inputs[1])) return false;
    return most_elements(std::span(shape_).subspan(param_.axis)).value_or(0) >= kLeastElements &&
           static_cast<size_t>(most_elements(shape_).value_or(0)) * dtype.size() >= least_bytes;
  }

  bool run(const KernelTest& has_kernel) && {
    const size_t first_new = editor_.program().values.size();
    look_through_reshape();
    const ValueId result = add_passes();
    for (ValueId id = first_new; id <= result; ++id) {
      if (!has_kernel(editor_.program(), editor_.maker(id))) return false;
    }
    const ValueId output = norm_.outputs[0];
    if (shape_ == editor_.shape(output)) {
      editor_.replace_by_maker(norm_, result);
      return true;
    }
    // A reshape back to the image must not go through the flat shape, which has no rows.
    const Node* const reader = editor_.only_reader(output, norm_);
    editor_.replace_by_view(reader && editor_.is_reshape(*reader) ? *reader : norm_, result);
    return true;
  }

 private:
  bool varies_along_last_axis(ValueId id) const {
    const Dims shape = editor_.shape(id);
    return !shape.empty() && shape.back() != 1;
  }

  // Exporters write a group norm as an instance norm of (batch, groups, all the rest). The image's own axes
  // are brought back, since a loop can follow only those.
  void look_through_reshape() {
    const Node* const reshape = editor_.producer(source_, norm_);
    if (!reshape || !editor_.is_reshape(*reshape)) return;
    source_ = reshape->inputs[0];
    const Dims image = editor_.shape(source_);
    if (shape_.size() != 3 || param_.axis != 2 || image.size() < 3 || image.size() >= TensorShape::MAX_NDIM ||
        varies_along_last_axis(norm_.inputs[1]) || varies_along_last_axis(norm_.inputs[2]))
      return;
    const Dim groups = shape_[1];
    if (image[0] != shape_[0] || groups == 0 || floor_div(image[1], groups) * groups != image[1]) return;
    shape_ = {image[0], groups, floor_div(image[1], groups)};
    shape_.insert(shape_.end(), image.begin() + 2, image.end());
  }

  // Each pass gets a view of its own, so that the tensor beneath has two readers and can be rematerialised.
  ValueId data() { return editor_.reshaped(source_, shape_, norm_); }

  ValueId weight(size_t input) {
    Dims shape = editor_.shape(norm_.inputs[input]);
    shape.resize(shape.size() + shape_.size() - editor_.shape(norm_.inputs[0]).size(), 1);
    return editor_.reshaped(norm_.inputs[input], shape, norm_);
  }

  /// One entry of the moments, in a shape that broadcasts to the data's.
  ValueId entry(ValueId moments, int64_t index) {
    AxisView view;
    Dims shape(shape_.size(), 1);
    for (size_t axis = 0; axis < param_.axis; ++axis) {
      view.axes.push_back({.output_axis = axis});
      shape[axis] = shape_[axis];
    }
    view.axes.push_back({.start = index});
    return editor_.add_view("slice", view, moments, shape, norm_);
  }

  ValueId add_passes() {
    Dims entries = shape_;
    entries.resize(param_.axis);
    entries.emplace_back(MomentsOp::kEntries);
    const ValueId moments = editor_.add(std::make_shared<const MomentsOp>(param_.axis), {data()},
                                        {dtype::Float32(), entries}, norm_);
    const ValueId mean = entry(moments, MomentsOp::kMean);
    const ValueId factor =
        editor_.add(inverse_deviation(param_), {mean, entry(moments, MomentsOp::kVariance)},
                    {dtype::Float32(), editor_.shape(mean)}, norm_);
    const std::vector<ValueId> inputs{data(), mean, factor, weight(1), weight(2)};
    Formula formula;
    const auto input = [&](size_t index) {
      return formula.cast(formula.input(index, editor_.dtype(inputs[index])), dtype::Float32());
    };
    uint8_t result = input(0);
    if (param_.centers) result = apply(formula, Mode::SUB, {result, input(1)});
    result = apply(formula, Mode::MUL, {result, input(2)});
    result = apply(formula, Mode::MUL, {result, input(3)});
    formula.cast(apply(formula, Mode::ADD, {result, input(4)}), editor_.dtype(source_));
    return editor_.add(std::make_shared<const opr::ElementwiseOp>(std::move(formula)), inputs,
                       {editor_.dtype(source_), shape_}, norm_);
  }

  Editor& editor_;
  const Node& norm_;
  const NormalizeOp::Param param_;
  /// The tensor that both passes read, and the shape in which they do.
  ValueId source_;
  Dims shape_;
};

}  // namespace

Program split_norms(Program program, size_t least_bytes, const KernelTest& has_kernel, size_t& sites) {
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) {
    const auto* const op = as<NormalizeOp>(node.op);
    if (!op || !editor.may_join(node, node)) continue;
    NormSplitter splitter(editor, node, op->param());
    if (splitter.is_worth_splitting(least_bytes) && std::move(splitter).run(has_kernel)) ++sites;
  }
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite

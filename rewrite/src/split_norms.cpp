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
/// In a group norm, the axis of a group's channels.
constexpr size_t kMembersAxis = 2;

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
    if (param_.axis + 1 == shape_.size() && has_weights_from(param_.axis)) return false;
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
    // A reshape back to the image must not go through the groups' shape, which may have no lines.
    const Node* const reader = editor_.only_reader(norm_.outputs[0], norm_);
    const Node& last = is_grouped_ && reader && editor_.is_reshape(*reader) ? *reader : norm_;
    if (editor_.shape(last.outputs[0]) == editor_.shape(result)) {
      editor_.replace_by_maker(last, result);
    } else {
      editor_.replace_by_view(last, result);
    }
    return true;
  }

 private:
  /// Whether the scale or the bias varies along this axis of the data or a later one.
  bool has_weights_from(size_t first_axis) const {
    return std::ranges::any_of(std::span(norm_.inputs).subspan(1), [&](ValueId id) {
      const Dims shape = editor_.shape(id);
      return product(std::span(shape).last(std::min(shape.size(), shape_.size() - first_axis))) != 1;
    });
  }

  // A group norm works on (batch, groups, members, lines, ...), and exporters write it with all after the
  // groups merged. The image's own axes are brought back, since a loop can follow only those.
  void look_through_reshape() {
    const Node* const reshape = editor_.producer(source_, norm_);
    if (!reshape || !editor_.is_reshape(*reshape)) return;
    source_ = reshape->inputs[0];
    const Dims image = editor_.shape(source_);
    if (param_.axis != kMembersAxis || image.size() <= kMembersAxis ||
        image.size() >= TensorShape::MAX_NDIM || image[0] != shape_[0] || shape_[1] == 0)
      return;
    Dims grouped{image[0], shape_[1], floor_div(image[1], shape_[1])};
    grouped.insert(grouped.end(), image.begin() + 2, image.end());
    is_grouped_ = grouped[1] * grouped[2] == image[1] &&
                  !has_weights_from(grouped == shape_ ? kMembersAxis + 1 : kMembersAxis);
    if (is_grouped_) shape_ = grouped;
  }

  /// An operand of the second pass, from one that broadcasts to `rank` axes. For groups it is given by
  /// channel, so that this pass keeps the image's shape and layout.
  ValueId operand(ValueId id, size_t rank) {
    if (!is_grouped_) return id;
    const Dims own = editor_.shape(id);
    const size_t missing = rank - own.size();
    Dims members{missing == 0 ? own[0] : 1, shape_[1], shape_[2]};
    AxisView repeated{std::vector<AxisView::Axis>(own.size())};
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != 1) repeated.axes[axis].output_axis = missing + axis;
    }
    Dims channels(shape_.size() - 1, 1);
    channels[0] = members[0];
    channels[1] = members[1] * members[2];
    return editor_.reshaped(editor_.add_view("broadcast", repeated, id, members, norm_), channels, norm_);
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
    // The passes share no view, so that the tensor beneath has two readers and can be rematerialised.
    const ValueId moments =
        editor_.add(std::make_shared<const MomentsOp>(param_.axis),
                    {editor_.reshaped(source_, shape_, norm_)}, {dtype::Float32(), entries}, norm_);
    const ValueId mean = entry(moments, MomentsOp::kMean);
    const ValueId factor =
        editor_.add(inverse_deviation(param_), {mean, entry(moments, MomentsOp::kVariance)},
                    {dtype::Float32(), editor_.shape(mean)}, norm_);
    const size_t rank = editor_.shape(norm_.inputs[0]).size();
    std::vector<ValueId> inputs{0, operand(mean, shape_.size()), operand(factor, shape_.size()),
                                operand(norm_.inputs[1], rank), operand(norm_.inputs[2], rank)};
    inputs[0] = is_grouped_ ? source_ : editor_.reshaped(source_, shape_, norm_);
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
                       {editor_.dtype(source_), editor_.shape(inputs[0])}, norm_);
  }

  Editor& editor_;
  const Node& norm_;
  const NormalizeOp::Param param_;
  /// The tensor that both passes read, and the shape in which the first does.
  ValueId source_;
  Dims shape_;
  bool is_grouped_ = false;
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

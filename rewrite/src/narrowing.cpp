#include "narrowing.h"

#include <algorithm>

#include "editor.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"
#include "inlay/opr/attention_op.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/pool_op.h"

namespace inlay::rewrite {
namespace {

/// An axis is narrowed only to this share of its positions or less.
constexpr double kMostKept = 0.875;
/// A part of a weight is a further weight, while others may still read the whole.
constexpr double kMostKeptOfAWeight = 0.5;

bool saves_work(const Span& span, const Dim& extent) {
  if (span.count == 0 || span.count == extent || !is_short(span.start) || !is_short(span.count)) return false;
  // A span at a varying position, such as the new tokens after a cache, may have any share of the axis.
  if (!span.start.is_constant()) return true;
  const std::optional<int64_t> kept = most_elements({&span.count, 1});
  const std::optional<int64_t> all = most_elements({&extent, 1});
  return kept && (!all || static_cast<double>(*kept) <= kMostKept * static_cast<double>(*all));
}

Narrowing unchanged(const Program& program, const Node& node) {
  Narrowing whole{.output = whole_part(program.values[node.outputs[0]].type.shape)};
  for (const ValueId id : node.inputs) whole.inputs.push_back(whole_part(program.values[id].type.shape));
  return whole;
}

void narrow_selection(Narrowing& narrowing, const AxisView& view, const Part& wanted) {
  narrowing.output = wanted;
  for (size_t axis = 0; axis < view.axes.size(); ++axis) {
    const auto& [output_axis, start, step] = view.axes[axis];
    const Span span = output_axis ? wanted[*output_axis] : Span{0, 1};
    const bool is_strided = step.is_constant() && step.value() > 1 && provably_at_least(span.count, 1);
    if (step == 1 || span.count == 1 || is_strided)
      narrowing.inputs[0][axis] = {start + step * span.start, (span.count - 1) * step + 1};
  }
}

// An output axis is narrowed if it is an input axis, or the outermost of those that one is split into.
void narrow_reshape(Narrowing& narrowing, const Part& wanted) {
  const Dims from = shape_of(narrowing.inputs[0]);
  const Dims to = shape_of(narrowing.output);
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (!saves_work(wanted[axis], to[axis])) continue;
    const Dim outer = product(std::span(to).first(axis));
    for (size_t source = 0; source < from.size(); ++source) {
      if (product(std::span(from).first(source)) != outer) continue;
      Dim inner = 1;
      for (size_t next = axis + 1; next < to.size() && to[axis] * inner != from[source]; ++next)
        inner = inner * to[next];
      if (to[axis] * inner != from[source]) continue;
      narrowing.output[axis] = wanted[axis];
      narrowing.inputs[0][source] = {wanted[axis].start * inner, wanted[axis].count * inner};
      break;
    }
  }
}

/// One spatial axis of a convolution or a pool.
struct Slide {
  opr::WindowAxis window;
  int64_t taps = 1;
  bool rounds_up = false;
};

std::optional<Slide> slide_along(const Program& program, const Node& node, size_t axis) {
  if (axis < opr::kLeadingAxes) return std::nullopt;
  const size_t spatial = axis - opr::kLeadingAxes;
  if (const auto* pool = as<opr::PoolOp>(node.op))
    return Slide{pool->param().axes[spatial], pool->param().taps[spatial], pool->param().ceil_mode};
  const auto* conv = as<opr::ConvOp>(node.op);
  if (!conv || conv->param().transposed) return std::nullopt;
  return Slide{conv->param().axes[spatial], program.values[node.inputs[1]].type.shape[axis].value()};
}

// The operator keeps its padding, and gets a crop that starts at a multiple of its stride. The results that
// see padding in place of data lie in the margins, which nobody reads. Gives the output's span and the
// input's.
std::optional<std::pair<Span, Span>> narrow_slide(const Slide& slide, const InputWindow& reads,
                                                  const Span& wanted, const Dim& extent) {
  const opr::WindowAxis& window = slide.window;
  if (window.padding != opr::Window::Padding::kExplicit && window.stride > 1) return std::nullopt;
  // Every window must meet the data, and an empty crop must give no result.
  const bool may_be_empty = !all_constant(Dims{wanted.start, wanted.count, extent});
  const int64_t padding =
      may_be_empty ? window.pad_begin + window.pad_end : std::max(window.pad_begin, window.pad_end);
  if (padding >= window.span(slide.taps) || (may_be_empty && slide.rounds_up)) return std::nullopt;
  const Dim first = max(wanted.start - ceil_div(-reads.first, reads.step), 0);
  const Dim begin = first * reads.step;
  const Dim count = max(min((wanted.end() - 1) * reads.step + reads.last + 1, extent) - begin, 0);
  InferContext unused({});
  return std::pair(Span{first, window.count_windows(unused, count, slide.taps, slide.rounds_up)},
                   Span{begin, count});
}

bool is_plain(const InputWindow& window) {
  return window.step == 1 && window.divisor == 1 && window.first == 0 && window.last == 0;
}

bool may_cut_weight(const Span& span, const Span& whole) {
  return span.start.is_constant() && span.count.is_constant() &&
         static_cast<double>(span.count.value()) <=
             kMostKeptOfAWeight * static_cast<double>(whole.count.value());
}

OperatorPtr with_output_shape(const OperatorPtr& op, const Dims& shape) {
  const auto* attention = as<opr::AttentionOp>(op);
  if (!attention) return op;
  opr::AttentionOp::Param param = attention->param();
  for (size_t axis = 0; axis < shape.size(); ++axis) param.shape[param.order[axis]] = shape[axis];
  return std::make_shared<const opr::AttentionOp>(std::move(param));
}

// An operator that goes by more than the shapes of its inputs, such as a range, fails this test.
bool gives_its_part(const Program& program, const Node& node, const Narrowing& narrowing) {
  VarTypes inputs = program.types_of(node.inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Dims shape = shape_of(narrowing.inputs[i]);
    if (shape != inputs[i].shape) inputs[i] = {inputs[i].dtype, shape};
  }
  InferContext context(inputs);
  return narrowing.op->infer(context)[0].shape == shape_of(narrowing.output);
}

std::optional<Narrowing> narrow_axis(const Program& program, const Node& node, Narrowing narrowing,
                                     const Split& split, Span wanted) {
  const size_t axis = std::get<size_t>(split.along);
  // The count of groups is a parameter.
  if (const auto* conv = as<opr::ConvOp>(node.op); conv && axis == 1 && conv->param().groups > 1)
    return std::nullopt;
  const std::optional<Slide> slide = slide_along(program, node, axis);
  if (slide) {
    Span& read = narrowing.inputs[0][axis];
    const auto spans = narrow_slide(*slide, *split.windows[0], wanted, read.count);
    if (!spans || !saves_work(spans->first, narrowing.output[axis].count)) return std::nullopt;
    std::tie(wanted, read) = *spans;
  }
  for (size_t input = slide ? 1 : 0; input < split.windows.size(); ++input) {
    const std::optional<InputWindow>& window = split.windows[input];
    if (!window) continue;
    Span& read = narrowing.inputs[input][window->axis];
    if (!is_plain(*window) || (is_constant_weight(program, node, input) && !may_cut_weight(wanted, read)))
      return std::nullopt;
    read = wanted;
  }
  narrowing.output[axis] = wanted;
  narrowing.op = with_output_shape(node.op, shape_of(narrowing.output));
  return gives_its_part(program, node, narrowing) ? std::optional(narrowing) : std::nullopt;
}

// A user's kernel may go by the position of its piece, which only a loop tells it.
std::optional<Narrowing> narrow_operator(const Program& program, const Node& node, const Part& wanted) {
  const VarType& output = program.values[node.outputs[0]].type;
  if (!as<BuiltinOperator>(node.op) || wanted == whole_part(output.shape)) return std::nullopt;
  std::optional<Narrowing> narrowed;
  for (const Split& split : node.op->splits(program.types_of(node.inputs), {&output, 1})) {
    const size_t* const axis = std::get_if<size_t>(&split.along);
    if (!axis || !saves_work(wanted[*axis], output.shape[*axis])) continue;
    const Narrowing before = narrowed ? *narrowed : unchanged(program, node);
    if (auto further = narrow_axis(program, node, before, split, wanted[*axis]))
      narrowed = std::move(further);
  }
  return narrowed;
}

}  // namespace

Part whole_part(const Dims& shape) {
  Part part;
  for (const Dim& extent : shape) part.push_back({0, extent});
  return part;
}

Dims shape_of(const Part& part) {
  Dims shape;
  for (const Span& span : part) shape.push_back(span.count);
  return shape;
}

bool is_constant_weight(const Program& program, const Node& node, size_t input) {
  const auto* host = as<opr::EpilogueHost>(node.op);
  return host && host->is_weight(input) && program.values[node.inputs[input]].type.constant;
}

std::optional<Narrowing> narrow_node(const Program& program, const Node& node, const Part& wanted) {
  const VarType& output = program.values[node.outputs[0]].type;
  if (!node.op->traits().pure || output.values || output.alignment > 1 || program.is_late(node))
    return std::nullopt;
  try {
    const std::optional<View> view = program.forwarding(node).view;
    if (!view) return narrow_operator(program, node, wanted);
    if (std::holds_alternative<BytesView>(*view)) return std::nullopt;
    Narrowing narrowing = unchanged(program, node);
    if (const auto* selection = std::get_if<AxisView>(&*view)) {
      narrow_selection(narrowing, *selection, wanted);
    } else {
      narrow_reshape(narrowing, wanted);
    }
    return narrowing;
  } catch (const InvalidArgument&) {
    // The arithmetic on positions overflows, or the operator refuses the narrower inputs.
    return std::nullopt;
  }
}

}  // namespace inlay::rewrite

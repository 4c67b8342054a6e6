#include "inlay/rewrite/fold_padding.h"

#include <algorithm>
#include <limits>

#include "editor.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/stored_constant.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/pad_op.h"
#include "inlay/opr/pool_op.h"

namespace inlay::rewrite {
namespace {

using opr::kLeadingAxes;
using opr::PoolOp;
using opr::WindowAxes;

/// A constant padding of spatial axes, as a crop followed by amounts that are not negative.
struct Border {
  double value = 0;
  Dims starts;
  Dims kept;
  /// For each spatial axis.
  std::vector<std::pair<int64_t, int64_t>> amounts;
};

std::optional<Border> as_border(const Editor& editor, const Node& node) {
  const auto* op = as<opr::PadOp>(node.op);
  if (!op || op->mode() != opr::Padding::Mode::CONSTANT || editor.program().is_late(node))
    return std::nullopt;
  const VarTypes inputs = editor.program().types_of(node.inputs);
  const auto [front, back] = opr::PadOp::amounts(inputs);
  if (!inputs[1].constant || !all_constant(front) || !all_constant(back)) return std::nullopt;
  const std::optional<HostTensorND> value = try_load(*inputs[1].constant);
  if (!value) return std::nullopt;
  Border border{load_real(value->raw_ptr(), inputs[1].dtype)};
  for (size_t axis = 0; axis < front.size(); ++axis) {
    const Dim& extent = inputs[0].shape[axis];
    border.starts.push_back(max(-front[axis], 0));
    border.kept.push_back(extent - border.starts[axis] + min(back[axis], 0));
    if (border.kept[axis] != extent && !provably_at_least(border.kept[axis], 1)) return std::nullopt;
    if (axis >= kLeadingAxes) {
      border.amounts.emplace_back(max(front[axis], 0).value(), max(back[axis], 0).value());
    } else if (front[axis] != 0 || back[axis] != 0) {
      return std::nullopt;
    }
  }
  return border;
}

bool widen(WindowAxes& axes, const Border& border) {
  constexpr int64_t kMostPadding = std::numeric_limits<int32_t>::max();
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto [front, back] = border.amounts[i];
    if (axes[i].padding != opr::Window::Padding::kExplicit || front > kMostPadding - axes[i].pad_begin ||
        back > kMostPadding - axes[i].pad_end) {
      return false;
    }
    axes[i].pad_begin += front;
    axes[i].pad_end += back;
  }
  return true;
}

// The maximum of a pool's own padding alone is finite, and so differs from that of a padded input.
bool always_meets_data(const PoolOp::Param& pool, const Border& border) {
  for (size_t i = 0; i < pool.axes.size(); ++i) {
    const opr::WindowAxis& axis = pool.axes[i];
    const int64_t span = axis.span(pool.taps[i]);
    // A window must fit the padded extent.
    const Dim least =
        max(border.kept[kLeadingAxes + i], pool.ceil_mode ? 0 : span - axis.pad_begin - axis.pad_end);
    if (std::max(axis.pad_begin, axis.pad_end) >= span || !provably_at_least(least, axis.dilation))
      return false;
  }
  return true;
}

OperatorPtr padded_pool(PoolOp::Param pool, const Border& border) {
  const bool has_pads =
      std::ranges::any_of(pool.axes, [](const auto& axis) { return axis.pad_begin + axis.pad_end > 0; });
  if (pool.indices != PoolOp::Indices::kNone || !widen(pool.axes, border)) return nullptr;
  if (pool.kind == PoolOp::Kind::kMax) {
    if (border.value != -std::numeric_limits<double>::infinity() || !always_meets_data(pool, border))
      return nullptr;
  } else {
    if (border.value != (pool.quantization ? pool.quantization->input_zero : 0) ||
        (pool.kind == PoolOp::Kind::kAverage && has_pads))
      return nullptr;
    pool.kind = PoolOp::Kind::kAverageWithPads;
  }
  return std::make_shared<const PoolOp>(std::move(pool));
}

std::optional<double> own_padding(const Editor& editor, const Node& node, const opr::ConvOp& conv) {
  if (!conv.is_integer()) return 0;
  const ConstantPtr& zero_point =
      editor.program().values[node.inputs[conv.factor_and_bias_count()]].type.constant;
  const std::optional<HostTensorND> value = zero_point ? try_load(*zero_point) : std::nullopt;
  return value ? std::optional(load_real(value->raw_ptr(), value->dtype())) : std::nullopt;
}

// Null if no operator does the same as `reader` after the padding.
OperatorPtr with_border(const Editor& editor, const Node& reader, const Border& border) {
  if (const auto* pool = as<PoolOp>(reader.op)) return padded_pool(pool->param(), border);
  const auto* conv = as<opr::ConvOp>(reader.op);
  if (!conv || conv->param().transposed || conv->epilogue() ||
      border.value != own_padding(editor, reader, *conv))
    return nullptr;
  opr::ConvOp::Param param = conv->param();
  return widen(param.axes, border) ? std::make_shared<const opr::ConvOp>(std::move(param), conv->sums())
                                   : nullptr;
}

// A pool that rounds up drops a last window that starts in its own padding.
bool keeps_shape(const Program& program, const Node& node) {
  const VarTypes inputs = program.types_of(node.inputs);
  InferContext context(inputs);
  return node.op->infer(context)[0].shape == program.values[node.outputs[0]].type.shape;
}

void fold(Editor& editor, const Node& pad, const Border& border, const KernelTest& has_kernel) {
  const Program& program = editor.program();
  const ValueId padded = pad.outputs[0];
  const ValueId source = editor.cropped(pad.inputs[0], border.starts, border.kept, pad);
  std::vector<std::pair<const Node*, Node>> changes;
  for (const size_t index : editor.readers(padded)) {
    const Node& reader = program.nodes[index];
    Node changed = reader;
    changed.op = with_border(editor, reader, border);
    changed.inputs[0] = source;
    if (!changed.op || !editor.may_join(reader, pad) || std::ranges::count(changed.inputs, padded) > 0 ||
        !keeps_shape(program, changed) || !has_kernel(program, changed)) {
      return;
    }
    changes.emplace_back(&reader, std::move(changed));
  }
  for (const auto& [reader, changed] : changes) editor.replace(*reader, changed.op, changed.inputs);
}

}  // namespace

Program fold_padding(Program program, const KernelTest& has_kernel) {
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) {
    const std::optional<Border> border = as_border(editor, node);
    if (border && editor.may_vanish(node.outputs[0])) fold(editor, node, *border, has_kernel);
  }
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite

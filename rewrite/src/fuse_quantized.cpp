// The nodes are visited in order, and a dequantisation moves down past each that can do without it, until it
// meets a product, a pool or the quantisation that undoes it.

#include "inlay/rewrite/fuse_quantized.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "encoded_gathers.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/pad_op.h"
#include "inlay/opr/pool_op.h"
#include "inlay/opr/product_op.h"
#include "inlay/opr/reduce_op.h"
#include "inlay/opr/resize_op.h"
#include "left_weights.h"

namespace inlay::rewrite {
namespace {

using opr::PoolOp;
using Codes = QuantizedEditor::Codes;
using Kind = opr::Formula::Term::Kind;

/// Whether the node only selects elements of input 0, and selects the same ones from their codes. A maximum
/// does, since dequantising with a positive scale keeps the order.
bool picks_elements(const Node& node) {
  if (const auto* pool = as<PoolOp>(node.op)) return pool->param().kind == PoolOp::Kind::kMax;
  if (const auto* resize = as<opr::ResizeOp>(node.op)) {
    return resize->param().mode == opr::Resize::Mode::NEAREST &&
           resize->param().coordinates != opr::Resize::Coordinates::kTfCropAndResize;
  }
  return as<opr::GatherOp>(node.op) != nullptr;
}

class QuantizedFuser {
 public:
  explicit QuantizedFuser(QuantizedEditor& editor) : editor_(editor) {}

  void visit(const Node& node) {
    if (node.inputs.empty() || node.outputs.size() != 1 || !as<BuiltinOperator>(node.op) ||
        !editor_.may_join(node, node))
      return;
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = originals_.contains(input) ? originals_[input] : input;
    editor_.replace(node, node.op, std::move(inputs));
    if (as<opr::ProductOp>(node.op)) {
      make_integer_product(editor_, node);
      return move_weights_right(editor_, node);
    }
    if (as<opr::GatherOp>(node.op) && gather_from_encoding(editor_, node)) return;
    if (const std::optional<Quantization> quantization = editor_.as_quantize(&node)) {
      if (quantize_earlier(node, *quantization)) return;
    }
    if (as<opr::ElementwiseOp>(node.op)) return copy_dequantizations(node);
    if (!editor_.may_vanish(node.outputs[0])) return;
    if (const std::optional<Codes> codes = editor_.codes_of(node.inputs[0], node))
      return dequantize_later(node, *codes);
    if (as<opr::GatherOp>(node.op)) cast_later(node);
  }

 private:
  /// Adds `op` with the inputs of `node`, but for the first ones. Absent if it has no kernel.
  std::optional<ValueId> add_like(const Node& node, OperatorPtr op, const std::vector<ValueId>& first_inputs,
                                  DType dtype, const Node& place) {
    std::vector<ValueId> inputs = node.inputs;
    std::ranges::copy(first_inputs, inputs.begin());
    const ValueId added =
        editor_.add(std::move(op), std::move(inputs), {dtype, editor_.shape(node.outputs[0])}, place);
    return editor_.has_kernel_for(added) ? std::optional(added) : std::nullopt;
  }

  // `fuse` takes a node into its reader only if there is just one.
  void copy_dequantizations(const Node& node) {
    std::vector<ValueId> inputs = node.inputs;
    for (const ValueId input : node.inputs) {
      const Node* const maker = editor_.producer(input, node);
      if (!is_single_term(maker, Kind::kDequantize) || editor_.readers(input).size() < 2 ||
          std::ranges::count(inputs, input) == 0)
        continue;
      std::ranges::replace(
          inputs, input,
          editor_.add(maker->op, maker->inputs, {dtype::Float32(), editor_.shape(input)}, node));
    }
    editor_.replace(node, node.op, std::move(inputs));
  }

  std::optional<ValueId> on_codes(const Node& node, const Codes& codes) {
    const DType dtype = codes.quantization.dtype;
    if (const std::optional<View> view = editor_.view_of(node)) {
      const Dims shape = editor_.shape(node.outputs[0]);
      const bool repeats = !provably_at_least(product(editor_.shape(codes.value)), product(shape));
      if (std::holds_alternative<BytesView>(*view) || (repeats && std::holds_alternative<AxisView>(*view)))
        return std::nullopt;
      return editor_.add_view(std::string(node.op->name()).c_str(), *view, codes.value, shape, node);
    }
    if (const auto* pad = as<opr::PadOp>(node.op)) {
      if (pad->mode() == opr::Padding::Mode::CONSTANT && editor_.scalar(node.inputs[1]) != 0.F)
        return std::nullopt;
      return add_like(node, node.op, {codes.value, editor_.add_scalar(codes.quantization.zero, dtype, node)},
                      dtype, node);
    }
    return picks_elements(node) ? add_like(node, node.op, {codes.value}, dtype, node) : std::nullopt;
  }

  void dequantize_later(const Node& node, const Codes& codes) {
    const auto* const reduce = as<opr::ReduceOp>(node.op);
    if (reduce && reduce->param().mode == opr::Reduce::Mode::MEAN) {
      const auto of_codes = std::make_shared<const opr::ReduceOp>(reduce->param(), true);
      const std::optional<ValueId> mean = add_like(node, of_codes, {codes.value}, dtype::Float32(), node);
      if (!mean) return;
      const ValueId centred = editor_.add_maths(
          opr::Mode::SUB, *mean, editor_.add_scalar(codes.quantization.zero, dtype::Float32(), node), node);
      const ValueId scale = editor_.add_scalar(codes.quantization.scale, dtype::Float32(), node);
      editor_.replace_by_maker(node, editor_.add_maths(opr::Mode::MUL, centred, scale, node));
    } else if (const std::optional<ValueId> moved = on_codes(node, codes)) {
      editor_.replace_by_maker(node, editor_.add_dequantize({*moved, codes.quantization}, node));
    }
  }

  // For casts that spell no encoding, such as from int32 to int64.
  void cast_later(const Node& gather) {
    const Node* const cast = editor_.producer(gather.inputs[0], gather);
    if (!is_single_term(cast, Kind::kCast) || !editor_.is_constant_for(cast->inputs[0], gather)) return;
    if (const auto rows =
            add_like(gather, gather.op, {cast->inputs[0]}, editor_.dtype(cast->inputs[0]), gather))
      editor_.replace(gather, cast->op, {*rows});
  }

  /// The codes that quantising `x` to `wanted` would give, without the floats in between. Absent unless `x`
  /// dequantises codes that are already in `wanted`, or is an average pool of any dequantised codes.
  std::optional<ValueId> codes_for(ValueId x, const Quantization& wanted, const Node& place) {
    const std::optional<Codes> own = editor_.codes_of(x, place);
    if (own && own->quantization == wanted) return own->value;
    const Node* const node = editor_.private_producer(x, place);
    const auto* const pool = node ? as<PoolOp>(node->op) : nullptr;
    if (!pool || pool->param().kind == PoolOp::Kind::kMax) return std::nullopt;
    const std::optional<Codes> codes = editor_.codes_of(node->inputs[0], place);
    if (!codes || !std::isnormal(wanted.scale / codes->quantization.scale)) return std::nullopt;
    PoolOp::Param param = pool->param();
    param.quantization = {codes->quantization.zero, wanted.scale / codes->quantization.scale, wanted.zero,
                          wanted.dtype};
    return add_like(*node, std::make_shared<const PoolOp>(std::move(param)), {codes->value}, wanted.dtype,
                    place);
  }

  bool quantize_earlier(const Node& node, const Quantization& wanted) {
    if (const std::optional<ValueId> codes = codes_for(node.inputs[0], wanted, node)) {
      // `visit` points most readers at the codes. The node stays as a view of them for the others, such as
      // outputs and custom operators.
      AxisView whole;
      for (const size_t axis : identity_order(editor_.shape(*codes).size())) whole.axes.push_back({axis});
      editor_.replace_by_maker(node, editor_.add_view("slice", whole, *codes, editor_.shape(*codes), node));
      if (editor_.may_vanish(node.outputs[0])) originals_[node.outputs[0]] = *codes;
      return true;
    }
    const Node* const concat = editor_.private_producer(node.inputs[0], node);
    if (!concat || !as<opr::ConcatOp>(concat->op) || concat->op->traits().crosses_comp_nodes) return false;
    std::vector<ValueId> parts;
    for (const ValueId part : concat->inputs) {
      const std::optional<ValueId> codes = codes_for(part, wanted, node);
      const std::optional<Codes> other = codes ? std::nullopt : editor_.codes_of(part, node);
      parts.push_back(
          codes ? *codes
                : editor_.add_quantize(other ? editor_.add_dequantize(*other, node) : part, wanted, node));
    }
    editor_.replace(node, concat->op, std::move(parts));
    return true;
  }

  QuantizedEditor& editor_;
  /// For quantised values that are just other codes, those codes.
  std::map<ValueId, ValueId> originals_;
};

}  // namespace

Program fuse_quantized(Program program, const KernelTest& has_kernel, WeightCache& cache) {
  QuantizedEditor editor(std::move(program), has_kernel, cache);
  QuantizedFuser fuser(editor);
  for (const Node& node : editor.program().nodes) fuser.visit(node);
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite

// Chooses the weights to round, and the blocks of them that share a scale.

#include "inlay/rewrite/encode_weights.h"

#include <fmt/format.h>

#include <map>
#include <numeric>
#include <utility>

#include "encoded_folds.h"
#include "inlay/core/elements.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/recurrence_op.h"
#include "left_weights.h"
#include "rounded_weights.h"

namespace inlay::rewrite {
namespace {

constexpr size_t kInt4Block = 32;
/// The scales of shorter blocks would take as much room as their codes.
constexpr size_t kLeastBlock = 8;

/// The weights that go into one sum, or make one row of a table.
struct Sum {
  size_t channel_axis = 0;
  size_t channels = 0;
  /// A filter's axes from 2 on are summed too.
  bool has_taps = false;
};

std::optional<Sum> sum_of_product(const Node& node, const TensorShape& shape) {
  if (shape.ndim < 2) return std::nullopt;
  const auto* const conv = as<opr::ConvOp>(node.op);
  if (!conv) return Sum{shape.ndim - 2, shape[shape.ndim - 2]};
  const size_t axis = conv->param().transposed ? 0 : 1;
  const size_t channels = axis == 0 ? shape[0] / static_cast<size_t>(conv->param().groups) : shape[1];
  // A depthwise filter is small, and its few weights in a sum do not average out their errors.
  if (channels == 1) return std::nullopt;
  return Sum{axis, channels, true};
}

bool looks_up_rows(const Node& node) {
  const auto* const gather = as<opr::GatherOp>(node.op);
  return gather && gather->picking().form == opr::Picking::Form::kSlices && gather->picking().first_axis == 0;
}

/// Absent if the sums are too short for a scale each.
std::optional<Rounding> choose_rounding(CodeType codes, const TensorShape& shape, const Sum& sum) {
  TensorShape block = shape;
  for (size_t axis = 0; axis < shape.ndim; ++axis) block[axis] = 1;
  if (codes == CodeType::kFloat16) return Rounding{codes, block};
  TensorShape whole_sum = block;
  whole_sum[sum.channel_axis] = sum.channels;
  for (size_t axis = 2; sum.has_taps && axis < shape.ndim; ++axis) whole_sum[axis] = shape[axis];
  // Only the last block of a sum may be short, not that of each tap or group.
  const bool is_one_run =
      whole_sum.total_nr_elems() == sum.channels && sum.channels == shape[sum.channel_axis];
  block[sum.channel_axis] = sum.channels <= kInt4Block ? sum.channels
                            : is_one_run               ? kInt4Block
                                                       : std::gcd(sum.channels, kInt4Block);
  if (codes == CodeType::kInt4 && block[sum.channel_axis] >= kLeastBlock) return Rounding{codes, block};
  if (whole_sum.total_nr_elems() >= kLeastBlock) return Rounding{CodeType::kInt8, whole_sum};
  return std::nullopt;
}

int bits_of_elements(const Constant& constant) {
  const std::optional<Encoding> encoding = stated_encoding(constant);
  return encoding && encoding->is_compact() ? bits_of((*encoding)[Encoding::kCodes].type)
                                            : static_cast<int>(8 * constant.layout().dtype.size());
}

ConstantPtr transposed_matrix(const Constant& constant) {
  const PieceRecipe* const recipe = PieceRecipe::of(constant);
  return recipe ? recipe->transposed_matrix() : nullptr;
}

class Encoder {
 public:
  Encoder(Program program, CodeType codes, WeightCache& cache)
      : program_(std::move(program)), codes_(codes), cache_(cache), producers_(program_.producers()) {}

  Program run() && {
    // Products first, so that a table which is tied to one finds its encoding.
    for (Node& node : program_.nodes) {
      if (!as<opr::MatMulOp>(node.op) && !as<opr::ConvOp>(node.op) && !as<opr::RecurrenceOp>(node.op))
        continue;
      if (const ConstantPtr left = has_left_weights(program_, node) ? candidate(node.inputs[0]) : nullptr) {
        const size_t last = left->layout().ndim - 1;
        replace(node.inputs[0], encode(left, {last, left->layout()[last]}, false));
      }
      const ConstantPtr weights = candidate(node.inputs[1]);
      if (const std::optional<Sum> sum = weights ? sum_of_product(node, weights->layout()) : std::nullopt)
        replace(node.inputs[1], encode(weights, *sum, false));
    }
    for (Node& node : program_.nodes) {
      const ConstantPtr table = looks_up_rows(node) ? candidate(node.inputs[0]) : nullptr;
      if (table && table->layout().ndim == 2)
        replace(node.inputs[0], encode(table, {1, table->layout()[1]}, true));
    }
    std::vector<Node> nodes;
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      nodes.push_back(std::move(program_.nodes[index]));
      for (auto [next, end] = added_.equal_range(index); next != end; ++next)
        nodes.push_back(std::move(next->second));
    }
    program_.nodes = std::move(nodes);
    return std::move(program_);
  }

 private:
  /// Null unless the value is a large float constant, which is stored or else widened from an encoding.
  ConstantPtr candidate(ValueId id) const {
    const std::optional<size_t> producer = producers_[id];
    const ConstantPtr& constant = program_.values[id].type.constant;
    if (!producer || !constant ||
        (!as<ConstantSource>(program_.nodes[*producer].op) && !is_encoded(constant)))
      return nullptr;
    const TensorLayout& layout = constant->layout();
    const bool suits = is_computed_in_float32(layout.dtype) && layout.total_nr_elems() >= kLeastWorthEncoding;
    return suits ? constant : nullptr;
  }

  /// Gives `weights` themselves if they stay as they are.
  ConstantPtr encode(const ConstantPtr& weights, Sum sum, bool is_table) {
    // The result is a transpose too, by which lowering finds a table that is tied to it.
    if (const ConstantPtr matrix = transposed_matrix(*weights)) {
      sum.channel_axis = 1 - sum.channel_axis;
      const ConstantPtr encoded = encode(matrix, sum, is_table);
      if (encoded == matrix) return weights;
      return cache_.get<Constant>(fmt::format("transpose {}", encoded->id()),
                                  [&] { return viewed(encoded, AxisView{{{1}, {0}}}, weights->layout()); });
    }
    if (const auto tied = encoded_.find(weights->id()); is_table && tied != encoded_.end())
      return tied->second;
    const std::optional<Rounding> rounding = choose_rounding(codes_, weights->layout(), sum);
    if (!rounding || bits_of_elements(*weights) <= bits_of(rounding->codes)) return weights;
    const std::string key = fmt::format("round {} to {} by {}", weights->id(), name_of(rounding->codes),
                                        rounding->block.to_string());
    const ConstantPtr encoded =
        cache_.get<Constant>(key, [&] { return rounded(weights, *rounding, *program_.cpu); });
    encoded_.try_emplace(weights->id(), encoded);
    return encoded;
  }

  /// Has one reader take `encoded` in place of the constant `input`.
  void replace(ValueId& input, const ConstantPtr& encoded) {
    const size_t producer = producers_[input].value();
    Node node = program_.nodes[producer];
    if (encoded == program_.values[input].type.constant) return;
    const auto [entry, is_new] = replacements_.try_emplace({input, encoded->id()}, program_.values.size());
    if (is_new) {
      const auto* const source = as<ConstantSource>(node.op);
      node.op = std::make_shared<const ConstantSource>(encoded,
                                                       source ? source->preferred_comp_node() : CompNode());
      node.inputs.clear();
      node.outputs = {entry->second};
      program_.values.push_back({.type = type_of_constant(encoded),
                                 .name = program_.values[input].name,
                                 .flags = node.op->output_flags(0)});
      added_.emplace(producer, std::move(node));
    }
    input = entry->second;
  }

  Program program_;
  CodeType codes_;
  WeightCache& cache_;
  std::vector<std::optional<size_t>> producers_;
  /// By the id of the original, its first encoding.
  std::map<uint64_t, ConstantPtr> encoded_;
  /// By the original value and the id of the encoded constant.
  std::map<std::pair<ValueId, uint64_t>, ValueId> replacements_;
  /// By the index of the node that each follows.
  std::multimap<size_t, Node> added_;
};

}  // namespace

Program encode_weights(Program program, CodeType codes, WeightCache& cache) {
  return Encoder(std::move(program), codes, cache).run();
}

}  // namespace inlay::rewrite

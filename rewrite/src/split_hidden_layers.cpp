#include "inlay/rewrite/split_hidden_layers.h"

#include <algorithm>
#include <map>
#include <set>

#include "editor.h"
#include "inlay/core/elements.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/rewrite/constant_parts.h"

namespace inlay::rewrite {
namespace {

// A part may be this many times as wide as the layer's input and output. The attention next to such a layer
// holds as much, so narrower parts would lower no peak.
constexpr int64_t kWidthRatio = 2;
constexpr int64_t kMaxParts = 4;
// Parts are whole panels of any kernel, and deep enough that adding to the running sum costs next to nothing.
constexpr int64_t kPartMultiple = 64;
constexpr int64_t kLeastPartWidth = 128;
constexpr size_t kMaxLayerNodes = 32;

OperatorPtr addition(DType dtype) {
  opr::Formula formula;
  const std::array operands{formula.input(0, dtype), formula.input(1, dtype)};
  formula.apply(opr::Mode::ADD, operands);
  return std::make_shared<const opr::ElementwiseOp>(std::move(formula));
}

class Splitter {
 public:
  Splitter(Editor& editor, const Node& second, WeightCache& cache)
      : editor_(editor), second_(second), cache_(cache) {}

  void run(const KernelTest& has_kernel) && {
    if (!is_float_layer(second_)) return;
    const Dims weights = editor_.shape(second_.inputs[1]);
    width_ = weights[0].value();
    widest_end_ = weights[1].value();
    if (!collect(second_.inputs[0]) || !is_closed()) return;
    const int64_t parts =
        std::min({kMaxParts, (width_ - 1) / (kWidthRatio * std::max<int64_t>(widest_end_, 1)) + 1,
                  width_ / kLeastPartWidth});
    if (parts < 2) return;
    find_additions();

    const size_t first_new = editor_.program().values.size();
    const ValueId sum = add_parts(ceil_div(width_, parts * kPartMultiple).value() * kPartMultiple);
    for (ValueId id = first_new; id <= sum; ++id) {
      if (!has_kernel(editor_.program(), editor_.maker(id))) return;
    }
    editor_.replace_by_maker(place(), sum);
  }

 private:
  const Node& place() const { return additions_.empty() ? second_ : *additions_.back(); }
  const VarType& type_of(ValueId id) const { return editor_.program().values[id].type; }

  bool is_float_layer(const Node& node) const {
    return is_dense_layer(editor_, node, second_) && is_computed_in_float32(editor_.dtype(node.inputs[1]));
  }

  bool is_same_for_all_features(ValueId id) const {
    return type_of(id).rank() == 0 || type_of(id).shape.back() == 1;
  }

  // Notes the nodes that make `id`, back to the first products. Fails unless they keep the features apart.
  bool collect(ValueId id) {
    const Node* const node = editor_.producer(id, second_);
    if (!node || type_of(id).constant || type_of(id).shape.back() != width_) return false;
    if (!layer_.insert(node).second) return true;
    if (is_float_layer(*node)) {
      widest_end_ = std::max(widest_end_, type_of(node->inputs[1]).shape[0].value());
      return true;
    }
    return as<opr::ElementwiseOp>(node->op) && layer_.size() <= kMaxLayerNodes &&
           std::ranges::all_of(node->inputs, [&](ValueId input) {
             return is_same_for_all_features(input) || editor_.is_constant_for(input, second_) ||
                    collect(input);
           });
  }

  // Whether nothing needs a value of the layer whole.
  bool is_closed() const {
    return std::ranges::all_of(layer_, [&](const Node* node) {
      return std::ranges::all_of(editor_.readers(node->outputs[0]), [&](size_t index) {
        const Node& reader = editor_.program().nodes[index];
        return &reader == &second_ || (layer_.contains(&reader) && as<opr::ElementwiseOp>(reader.op));
      });
    });
  }

  // The bias and the residual join the first part, so that the running sum can take the residual's place.
  void find_additions() {
    ValueId sum = second_.outputs[0];
    for (const Node* next = editor_.only_reader(sum, second_);
         single_mode(next) == opr::Mode::ADD && editor_.shape(next->outputs[0]) == editor_.shape(sum) &&
         editor_.dtype(next->outputs[0]) == editor_.dtype(sum);
         next = editor_.only_reader(sum, second_)) {
      additions_.push_back(next);
      sum = next->outputs[0];
    }
  }

  ValueId add_slice(ValueId constant, size_t axis, const Positions& part) {
    return editor_.add_constant(part_of(type_of(constant).constant, axis, part, cache_), place());
  }

  // The part's share of the second product.
  ValueId add_product(const Positions& part) {
    std::map<ValueId, ValueId> parts;
    for (const Node* node : layer_) {
      std::vector<ValueId> inputs = node->inputs;
      for (ValueId& input : std::span(inputs).subspan(is_float_layer(*node) ? 1 : 0)) {
        if (is_same_for_all_features(input)) continue;
        input = parts.contains(input) ? parts[input] : add_slice(input, type_of(input).rank() - 1, part);
      }
      VarType type = type_of(node->outputs[0]);
      type.shape.back() = part.count();
      parts[node->outputs[0]] = editor_.add(node->op, inputs, {type.dtype, type.shape}, place());
    }
    const ValueId weights = add_slice(second_.inputs[1], 0, part);
    return add_like_result(second_.op, {parts.at(second_.inputs[0]), weights});
  }

  ValueId add_like_result(OperatorPtr op, std::vector<ValueId> inputs) {
    return editor_.add(std::move(op), std::move(inputs),
                       {editor_.dtype(second_.outputs[0]), editor_.shape(second_.outputs[0])}, place());
  }

  ValueId add_parts(int64_t step) {
    ValueId sum = add_product({0, {{step}}});
    ValueId replaced = second_.outputs[0];
    for (const Node* node : additions_) {
      std::vector<ValueId> inputs = node->inputs;
      std::ranges::replace(inputs, replaced, sum);
      sum = add_like_result(node->op, inputs);
      replaced = node->outputs[0];
    }
    for (int64_t first = step; first < width_; first += step) {
      sum = add_like_result(addition(editor_.dtype(sum)),
                            {add_product({first, {{std::min(step, width_ - first)}}}), sum});
    }
    return sum;
  }

  Editor& editor_;
  const Node& second_;
  WeightCache& cache_;
  int64_t width_ = 0;
  int64_t widest_end_ = 0;
  /// Nodes of the program's own list, and so in its order.
  std::set<const Node*> layer_;
  std::vector<const Node*> additions_;
};

}  // namespace

Program split_hidden_layers(Program program, const KernelTest& has_kernel, WeightCache& cache) {
  Editor editor(std::move(program));
  for (const Node& node : editor.program().nodes) Splitter(editor, node, cache).run(has_kernel);
  return std::move(editor).finish();
}

}  // namespace inlay::rewrite

#include "attention_operands.h"

#include <algorithm>
#include <cmath>

#include "attention_pattern.h"
#include "inlay/core/elements.h"

namespace inlay::rewrite {
namespace {

constexpr size_t kMaxChain = 8;

// Such a reshape is a view under any strides.
bool only_splits(std::span<const Dim> from, std::span<const Dim> to) {
  size_t next = 0;
  for (size_t axis = 1; axis < from.size(); ++axis) {
    while (next <= to.size() && product(to.subspan(next)) != product(from.subspan(axis))) ++next;
  }
  return next <= to.size();
}

struct Ancestor {
  ValueId value;
  Rearrangement rearrangement;
  /// With the scalings on the way.
  float scale;
};

// The values that `id` is a rearrangement of, nearest first.
std::vector<Ancestor> find_ancestors(const Editor& editor, ValueId id, const float* scale,
                                     const Node& place) {
  std::vector<Ancestor> ancestors;
  std::vector<const Node*> views;
  float factor = scale ? *scale : 1;
  for (size_t length = 0; length < kMaxChain; ++length) {
    const Node* const node = editor.private_producer(id, place);
    if (const std::optional<Scaling> scaling = scale ? as_scaling(editor, node) : std::nullopt) {
      factor *= scaling->factor;
      id = scaling->input;
    } else if (node && editor.view_of(*node)) {
      views.push_back(node);
      id = node->inputs[0];
    } else {
      break;
    }
    const std::optional<Rearrangement> found = rearrangement_by(editor, id, views);
    if (found && std::isnormal(factor) && only_splits(editor.shape(id), found->shape)) {
      ancestors.push_back({id, *found, factor});
    }
  }
  return ancestors;
}

// The axis along which `node` repeats its input, if it does no more than that.
std::optional<size_t> repeated_axis(const Editor& editor, const Node* node) {
  if (!editor.view_of(*node)) return std::nullopt;
  Region expected = dense_region(editor, node->inputs[0]);
  const std::optional<Region> actual = region_after(editor, expected, *node);
  if (!actual || actual->offset != 0 || actual->shape.size() != expected.shape.size()) return std::nullopt;
  const auto axis =
      static_cast<size_t>(std::ranges::mismatch(expected.shape, actual->shape).in1 - expected.shape.begin());
  if (axis == expected.shape.size() || expected.shape[axis] != 1) return std::nullopt;
  expected.shape[axis] = actual->shape[axis];
  expected.strides[axis] = 0;
  return expected.has_layout_of(*actual) ? std::optional(axis) : std::nullopt;
}

// Undoes a broadcast that reshapes have merged into a batch axis.
void drop_repeats(Editor& editor, Transposed& operand, const Node& place) {
  const Node* node = editor.producer(operand.value, place);
  while (node && editor.is_reshape(*node)) node = editor.producer(node->inputs[0], place);
  const std::optional<size_t> repeated = node ? repeated_axis(editor, node) : std::nullopt;
  if (!repeated) return;
  const Dims wide = editor.shape(node->outputs[0]);
  const Dim& repeats = wide[*repeated];
  if (!repeats.is_constant() || repeats == 0) return;
  Dims shape = editor.shape(operand.value);
  for (const size_t axis : std::span(operand.order).first(shape.size() - 2)) {
    const Dim groups = floor_div(shape[axis], repeats);
    if (groups * repeats != shape[axis] ||
        product(std::span(shape).subspan(axis + 1)) != product(std::span(wide).subspan(*repeated + 1))) {
      continue;
    }
    shape[axis] = groups;
    operand.value = editor.reshaped(node->inputs[0], shape, place);
    return;
  }
}

}  // namespace

Transposed trace_operand(Editor& editor, ValueId id, Lookthrough allowed, const Node& place) {
  Transposed operand{id, identity_order(editor.shape(id).size())};
  const auto move_to = [&](const Ancestor& ancestor) {
    operand.value = editor.reshaped(ancestor.value, ancestor.rearrangement.shape, place);
    for (size_t& axis : operand.order) axis = ancestor.rearrangement.order[axis];
    if (allowed.scale) *allowed.scale = ancestor.scale;
  };
  const auto is_transposed = [&](const Ancestor& ancestor) {
    return ancestor.rearrangement.shape == editor.shape(ancestor.value);
  };
  // Each move takes its target to be dense, and so gets past reshapes that would have been copies.
  for (;;) {
    const std::vector<Ancestor> ancestors = find_ancestors(editor, operand.value, allowed.scale, place);
    if (const auto nearest = std::ranges::find_if(ancestors, is_transposed); nearest != ancestors.end()) {
      move_to(*nearest);
      continue;
    }
    if (!ancestors.empty()) move_to(ancestors.back());
    break;
  }
  if (allowed.groups) drop_repeats(editor, operand, place);
  return operand;
}

ValueId before_widening(Editor& editor, ValueId id, const Node& place) {
  const Node* const node = editor.producer(id, place);
  if (is_single_term(node, opr::Formula::Term::Kind::kCast))
    return editor.dtype(id) == dtype::Float32() && is_half(editor.dtype(node->inputs[0])) ? node->inputs[0]
                                                                                          : id;
  const std::optional<View> view = node ? editor.view_of(*node) : std::nullopt;
  if (!view || std::holds_alternative<BytesView>(*view)) return id;
  const ValueId viewed = node->inputs[0];
  const ValueId halves = before_widening(editor, viewed, place);
  return halves == viewed ? id : editor.add_view("view", *view, halves, editor.shape(id), place);
}

}  // namespace inlay::rewrite

#include "rearrangement.h"

#include <algorithm>

namespace inlay::rewrite {

Region dense_region(const Editor& editor, ValueId id) {
  return Region::dense(editor.program().values[id].type);
}

std::optional<Region> region_after(const Editor& editor, const Region& input, const Node& node) {
  const std::optional<View> view = editor.view_of(node);
  if (!view || std::holds_alternative<BytesView>(*view)) return std::nullopt;
  return apply_view(input, *view, editor.program().values[node.outputs[0]].type);
}

std::optional<Rearrangement> as_rearrangement(const Region& region, const Dims& like) {
  const size_t rank = region.shape.size();
  Rearrangement found{Dims(rank), Permutation(rank)};
  Permutation left = identity_order(rank);
  Dim stride = 1;
  for (size_t position = rank; position-- > 0;) {
    const auto single = std::ranges::find(left, Dim(1), [&](size_t axis) { return region.shape[axis]; });
    auto next = std::ranges::find_if(
        left, [&](size_t axis) { return region.shape[axis] != 1 && region.strides[axis] == stride; });
    if (next == left.end() || (single != left.end() && like.size() == rank && like[position] == 1))
      next = single;
    if (next == left.end()) return std::nullopt;
    found.shape[position] = region.shape[*next];
    found.order[*next] = position;
    stride = stride * region.shape[*next];
    left.erase(next);
  }
  return stride == product(like) ? std::optional(found) : std::nullopt;
}

std::optional<Rearrangement> rearrangement_by(const Editor& editor, ValueId source,
                                              std::span<const Node* const> views) {
  std::optional<Region> region = dense_region(editor, source);
  for (auto node = views.rbegin(); region && node != views.rend(); ++node)
    region = region_after(editor, *region, **node);
  return region && region->offset == 0 ? as_rearrangement(*region, editor.shape(source)) : std::nullopt;
}

std::optional<Permutation> as_transpose(const Editor& editor, const Node& node) {
  if (!editor.view_of(node)) return std::nullopt;
  const Node* const views[] = {&node};
  const std::optional<Rearrangement> found = rearrangement_by(editor, node.inputs[0], views);
  return found && found->shape == editor.shape(node.inputs[0]) ? std::optional(found->order) : std::nullopt;
}

}  // namespace inlay::rewrite

#pragma once

// Recognising views that keep every element, whatever operators they were written with.

#include <optional>
#include <span>

#include "editor.h"

namespace inlay::rewrite {

/// What views make of a value: it is reshaped to `shape` and then transposed.
struct Rearrangement {
  Dims shape;
  Permutation order;
};

Region dense_region(const Editor& editor, ValueId id);

/// What `node` makes of its input's region, if it is a view of elements that strides can express.
std::optional<Region> region_after(const Editor& editor, const Region& input, const Node& node);

/// Absent unless the region, in some order of its axes, is a dense tensor as large as `like`. Extents of 1 go
/// where `like` has them. The offset is not looked at.
std::optional<Rearrangement> as_rearrangement(const Region& region, const Dims& like);

/// What these views, last first, make of a dense `source`.
std::optional<Rearrangement> rearrangement_by(const Editor& editor, ValueId source,
                                              std::span<const Node* const> views);

/// The order in which `node` puts its input's axes, if it does no more than that.
std::optional<Permutation> as_transpose(const Editor& editor, const Node& node);

}  // namespace inlay::rewrite

#pragma once

// What the operators' `splits` have in common.

#include <functional>

#include "inlay/core/operator.h"

namespace inlay::opr {

/// Gives `split` the windows of the inputs [first, end), which broadcast to `output` and are cut like its
/// `axis`. False if only the run can tell whether one of them is repeated along a long axis.
bool add_broadcast_windows(Split& split, std::span<const VarType> inputs, size_t first, size_t end,
                           const Dims& output, size_t axis);

/// For one input and one of its own axes. False unless `extent` is 1 or `output_extent`.
bool add_broadcast_window(Split& split, size_t input, size_t axis, const Dim& extent,
                          const Dim& output_extent);

/// A split for each axis that `is_free`, of an operator whose first `count` inputs broadcast along those.
std::vector<Split> split_free_axes(std::span<const VarType> inputs, size_t count, const Dims& output,
                                   const std::function<bool(size_t axis)>& is_free);

}  // namespace inlay::opr

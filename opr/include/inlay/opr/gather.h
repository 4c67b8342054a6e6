#pragma once

// Reading and writing at positions that a tensor holds, as ONNX's operators of these names do.
// Negative indices count from the end; one outside its axis is an error.

#include <cstdint>
#include <optional>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// The slices that `indices` names along `axis`, whose place the axes of `indices` take.
SymbolVar gather(SymbolVar data, SymbolVar indices, int axis, const OperatorNodeConfig& config = {});

/// Has the shape of `indices`: each element comes from its own position, but for the index on `axis`.
SymbolVar gather_elements(SymbolVar data, SymbolVar indices, int axis, const OperatorNodeConfig& config = {});

/// The last axis of `indices` holds positions on the axes of `data` after the `batch_dims` that both share.
SymbolVar gather_nd(SymbolVar data, SymbolVar indices, int batch_dims = 0,
                    const OperatorNodeConfig& config = {});

/// How an update joins the element that it lands on. Updates land in row-major order.
enum class ScatterMode : uint8_t { kReplace, kAdd, kMultiply, kMax, kMin };

/// `data` with `updates` written where the matching gather would read. Both ask to run in place.
SymbolVar scatter_elements(SymbolVar data, SymbolVar indices, SymbolVar updates, int axis,
                           ScatterMode mode = ScatterMode::kReplace, const OperatorNodeConfig& config = {});
SymbolVar scatter_nd(SymbolVar data, SymbolVar indices, SymbolVar updates,
                     ScatterMode mode = ScatterMode::kReplace, const OperatorNodeConfig& config = {});

/// The positions of the elements that are not 0, as int64 (rank, count). The result is dynamic.
SymbolVar nonzero(SymbolVar input, const OperatorNodeConfig& config = {});

/// The slices along `axis` where the bool vector `condition` holds; without an axis, such elements of the
/// flattened input. The condition may be shorter than the axis. The result is dynamic.
SymbolVar compress(SymbolVar input, SymbolVar condition, std::optional<int> axis,
                   const OperatorNodeConfig& config = {});

}  // namespace inlay::opr

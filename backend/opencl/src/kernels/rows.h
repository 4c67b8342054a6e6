#pragma once

// The host's side of rows.cl.

#include <bitset>

#include "launch/launch.h"

namespace inlay::opencl {

enum RowSlot : uint8_t { kRowResult, kRowInput, kRowScale, kRowBias };

using AxisSet = std::bitset<TensorShape::MAX_NDIM>;

/// The axes from this one on.
inline AxisSet axes_from(size_t first) { return AxisSet().set() << first; }

/// A tensor's axes, parted into those along which a row runs and the others.
struct Rows {
  Rows(const Axes& axes, const AxisSet& in_row) {
    for (size_t axis = 0; axis < axes.size(); ++axis) (in_row[axis] ? along : all).add(axes[axis]);
  }

  /// For a result that has the axes of a row with extent 1, or lacks them.
  static Rows reduced(const TensorLayout& input, const TensorLayout& result, const AxisSet& in_row,
                      bool keeps_axes) {
    Axes axes;
    for (size_t axis = 0, result_axis = 0; axis < input.ndim; ++axis) {
      axes.push_back(
          {input.extent(axis), {in_row[axis] ? 0 : stride_of(result, result_axis), stride_of(input, axis)}});
      if (keeps_axes || !in_row[axis]) ++result_axis;
    }
    return {axes, in_row};
  }

  /// The first arguments of every such kernel.
  Launch& pass(Launch& call, const KernelContext& context) const {
    return call.tensor(context.output(0)).tensor(context.input(0)).walk(all).walk(along);
  }

  Walk all;
  Walk along;
};

inline Source row_source(const DType input, const DType result, size_t slots = kRowInput + 1) {
  return Source(slots).define_tensor("input", input).define_tensor("result", result).add(cl::rows);
}

}  // namespace inlay::opencl

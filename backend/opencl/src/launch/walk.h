#pragma once

// A kernel finds its elements by a walk: nested loops with a step for each of several slots. A slot is an
// offset in a tensor, in elements, or a coordinate. It is `Walk` in common.cl too.

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstdint>

#include "inlay/core/layout.h"

namespace inlay::opencl {

inline constexpr size_t kMostSlots = 12;
/// What a program's walks have room for, unless it says less.
inline constexpr size_t kMostAxes = 8;

using Slots = std::array<int64_t, kMostSlots>;

struct Axis {
  int64_t extent = 1;
  Slots steps{};
};

/// The outermost first.
using Axes = boost::container::static_vector<Axis, TensorShape::MAX_NDIM>;

/// An axis's stride, or 0 if it has no second position.
int64_t stride_of(const TensorLayout& layout, size_t axis);
/// With the layout's strides in slot 0.
Axes axes_of(const TensorLayout& layout);
/// Broadcasts a layout to the axes. Its last one lies `trailing_axes` before theirs.
void put_strides(Axes& axes, size_t slot, const TensorLayout& layout, size_t trailing_axes = 0);
/// Neighbouring work-items should write neighbouring elements.
Axes in_order_of_slot_0(Axes axes);

struct Walk {
  Walk() = default;
  explicit Walk(const Axes& all, const Slots& start = {});

  /// Adds an innermost axis, joined with the one before if every slot steps evenly through both.
  void add(const Axis& axis);
  /// Moves the origin along an axis.
  void skip(const Axis& axis, int64_t positions);
  int64_t count() const;

  Slots origin{};
  Axes axes;
};

}  // namespace inlay::opencl

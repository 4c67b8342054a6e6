#pragma once

// An output and the operands of its formula, which are walked together.

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <cstdint>

#include "indexing/walk.h"
#include "inlay/core/tensor.h"
#include "inlay/opr/formula.h"

namespace inlay::cpu {

template <class T>
using PerAxis = boost::container::static_vector<T, TensorShape::MAX_NDIM>;

/// Slot 0 is the output and slot `k + 1` a formula's input `k`. A bias adds one input to a full formula.
inline constexpr size_t kMaxSlots = opr::Formula::kMaxInputs + 2;
using Addresses = std::array<std::byte*, kMaxSlots>;
using SlotLoop = BasicLoop<kMaxSlots>;
using SlotWalk = BasicWalk<kMaxSlots>;

/// Tensors in their slots, broadcast to the output's shape.
struct SlottedTensors {
  explicit SlottedTensors(const TensorND& output);
  /// The tensor's last axis lines up with the output's, or lies `trailing_axes` before that.
  void put(size_t slot, const TensorND& tensor, size_t trailing_axes = 0);

  Addresses origin{};
  PerAxis<SlotLoop> axes;
};

/// A rectangle of elements in each slot.
struct SlotRect {
  Addresses origin{};
  SlotLoop rows;
  SlotLoop columns;
};

}  // namespace inlay::cpu

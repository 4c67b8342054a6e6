#pragma once

// Loops that step through an output and the operands of its formula together.

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <cstdint>

#include "inlay/core/tensor.h"
#include "inlay/opr/formula.h"
#include "interval.h"

namespace inlay::cpu {

template <class T>
using PerAxis = boost::container::static_vector<T, TensorShape::MAX_NDIM>;

/// Slot 0 is the output and slot `k + 1` a formula's input `k`. A bias adds one input to a full formula.
inline constexpr size_t kMaxSlots = opr::Formula::kMaxInputs + 2;
using Addresses = std::array<std::byte*, kMaxSlots>;

struct LoopAxis {
  int64_t extent = 1;
  /// In bytes.
  std::array<ptrdiff_t, kMaxSlots> strides{};

  void advance(Addresses& addresses, int64_t steps, size_t slots = kMaxSlots) const {
    for (size_t slot = 0; slot < slots; ++slot) addresses[slot] += strides[slot] * steps;
  }
};

/// Axes, the outermost first.
class LoopNest {
 public:
  /// Joins the axis to the innermost one where the strides allow.
  void append(const LoopAxis& axis);
  /// Removes the innermost axis. An empty nest gives one of extent 1.
  LoopAxis take_innermost();

  const PerAxis<LoopAxis>& axes() const { return axes_; }
  int64_t count() const;
  /// Moves on to the iteration with this number.
  void advance(Addresses& addresses, int64_t iteration) const;

 private:
  PerAxis<LoopAxis> axes_;
};

/// Tensors in their slots, broadcast to the output's shape.
struct SlottedTensors {
  explicit SlottedTensors(const TensorND& output);
  /// The tensor's last axis lines up with the output's, or lies `trailing_axes` before that.
  void put(size_t slot, const TensorND& tensor, size_t trailing_axes = 0);

  Addresses origin{};
  PerAxis<LoopAxis> axes;
};

/// A rectangle of elements in each slot.
struct Block {
  Addresses origin{};
  LoopAxis rows;
  LoopAxis columns;
};

}  // namespace inlay::cpu

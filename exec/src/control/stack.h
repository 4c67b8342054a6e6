#pragma once

#include <optional>

#include "inlay/core/tensor.h"

namespace inlay::exec {

/// Collects one scanned value of a loop, a row for each iteration.
class Stack {
 public:
  Stack() = default;
  /// With the room and the rows' shape that `output` has.
  static Stack inside(const DeviceTensorND& output);
  /// It takes its rows' shape from the first, and allocates as it grows.
  static Stack growing(const DeviceTensorND& like);

  /// Where the next row belongs. Empty if only the first row can tell.
  DeviceTensorND next_row();
  /// `row` is that, or has been put in its place.
  void push(const DeviceTensorND& row);
  /// The rows so far.
  DeviceTensorND whole() const;

 private:
  /// The first axis is the capacity.
  DeviceTensorND room_;
  std::optional<TensorLayout> row_;
  size_t count_ = 0;
  bool can_grow_ = false;
};

}  // namespace inlay::exec

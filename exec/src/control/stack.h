#pragma once

#include <optional>

#include "inlay/core/tensor.h"

namespace inlay::exec {

/// Collects one scanned value of a loop, a row for each iteration.
class Stack {
 public:
  Stack() = default;
  /// Fills `output`, whose first axis is the most rows that it takes.
  static Stack inside(const DeviceTensorND& output);
  /// Takes the rows' shape from the first row, and allocates as it grows.
  static Stack growing(const DeviceTensorND& like);

  /// Where the next row belongs. Empty if only the first row can tell.
  DeviceTensorND next_row();
  /// `row` is what `next_row` gave, now filled, or the tensor that the body has made instead.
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

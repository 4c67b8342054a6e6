#pragma once

#include <span>

#include "inlay/opr/control_op.h"

namespace inlay::plan {

/// Some nodes of a program, as a program of their own.
struct CutRegion {
  opr::OpenBody body;
  /// In the outer program. The body's input `i` is `inputs[i]`.
  std::vector<ValueId> inputs;
  std::vector<InputUse> uses;
  std::vector<ValueId> outputs;
};

class RegionCutter {
 public:
  /// The program must stay as it is.
  explicit RegionCutter(const Program& program)
      : program_(program), producers_(program.producers()), readers_(program.readers()) {}

  /// The node that makes the value, or null.
  const Node* producer(ValueId id) const {
    return producers_[id] ? &program_.nodes[*producers_[id]] : nullptr;
  }
  /// `nodes` are in order.
  CutRegion cut(std::span<const size_t> nodes) const;

 private:
  bool is_known(ValueId id) const;

  const Program& program_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<std::vector<size_t>> readers_;
};

}  // namespace inlay::plan

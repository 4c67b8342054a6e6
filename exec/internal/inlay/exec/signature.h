#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inlay/core/dim.h"
#include "inlay/core/tensor.h"

namespace inlay::exec {

/// What all plans of one program take and give. The lists are those of each plan's schedule.
struct Signature {
  struct Input {
    std::string name;
    DType dtype;
    /// Without it the input is planned at its tensor's present shape.
    std::optional<Dims> declared_shape;
    /// Whether each value of an unbounded symbol gets a plan of its own.
    bool replans = false;
    /// Read before each run, unless another tensor is bound. May be null.
    std::shared_ptr<const TensorND> tensor;
    /// Whether only one branch of an `if` uses it. Callers give an empty tensor of any shape when they take
    /// the other.
    bool may_be_empty = false;
  };

  struct Output {
    std::string name;
    DType dtype;
  };

  /// An input that the executor keeps from run to run.
  struct State {
    size_t input = 0;
    std::optional<size_t> growing_axis;
    /// By axis, the extent to start from if no other input tells the declared one. May be unknown.
    Dims first_shape;
  };

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::map<std::string, int64_t> fixed_dims;
  std::map<std::string, int64_t> max_dims;
  std::map<std::string, int64_t> min_dims;
  std::map<std::string, int64_t> dim_multiples;
  /// Whether an operator may keep the tensors that it is given.
  bool may_retain_inputs = false;
  std::vector<State> states;
};

}  // namespace inlay::exec

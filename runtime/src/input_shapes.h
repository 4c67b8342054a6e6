#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "inlay/plan/make_plan.h"

namespace inlay {

/// One for each of a program's inputs; null where none is bound yet.
using InputTensors = std::span<const TensorND* const>;

/// Matches the inputs' tensors with their declared shapes: finds the symbols' values, checks them, and says
/// which plan they need. Once its arguments have grown to size, nothing here allocates but `choose`.
class InputShapes {
 public:
  /// Throws if the options name a dim that none of `graph`'s inputs has.
  InputShapes(const Graph& graph, std::vector<ProgramInput> inputs, const GraphOptions& options);

  /// Whether all that a plan depends on is there.
  bool can_plan(InputTensors tensors) const;
  /// Finds the values that a plan depends on. It looks at no tensor unless it has to.
  void solve_for_plan(InputTensors tensors, DimValues& values) const;
  /// Finds all values, and checks every input against its declared type and the bounds.
  void solve_for_run(InputTensors tensors, DimValues& values) const;

  /// Equal keys mean equal plans. With `fixes_all` the plan is for these values alone, whatever the bounds.
  void write_key(InputTensors tensors, const DimValues& values, bool fixes_all,
                 std::vector<int64_t>& key) const;
  plan::ShapeChoice choose(InputTensors tensors, const DimValues& values, bool fixes_all) const;

  /// As in "height = 50 (input 'image', axis 2)", for error messages.
  std::string describe(const DimValues& values) const;

 private:
  /// The extent of an input's axis is `factor * symbol + rest`, with only earlier symbols in `rest`.
  struct Rule {
    std::string symbol;
    size_t input;
    size_t axis;
    int64_t factor;
    Dim rest;
    std::optional<int64_t> most;
    bool replans = false;
  };

  void derive_rules();
  bool add_rule(size_t input, size_t axis, std::set<std::string>& known);
  void solve(InputTensors tensors, DimValues& values) const;
  void check_type(size_t input, const TensorND& tensor) const;
  void check_extents(size_t input, const TensorND& tensor, const DimValues& values) const;
  const std::optional<Dims>& declared(size_t input) const {
    return inputs_[input].source->param().declared_shape;
  }

  std::vector<ProgramInput> inputs_;
  std::map<std::string, int64_t> fixed_;
  std::map<std::string, int64_t> bounds_;
  std::vector<Rule> rules_;
};

}  // namespace inlay

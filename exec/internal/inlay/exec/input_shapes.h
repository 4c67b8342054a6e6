#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "inlay/core/error.h"
#include "inlay/exec/dim_rule.h"
#include "inlay/exec/signature.h"

namespace inlay::exec {

/// One for each of a signature's inputs; null where none is bound yet.
using InputTensors = std::span<const TensorND* const>;

std::set<std::string> symbols_of(const std::optional<Dims>& shape);
/// As in "'batch', 'height'".
std::string quoted_list(const std::set<std::string>& names);

/// `extent` with the signature's fixed dims as numbers, and with the bounds of those that have one.
Dim with_bounds(const Dim& extent, const Signature& signature);

/// Matches the inputs' tensors with their declared shapes: finds the symbols' values, checks them, and says
/// which plan they need. Once its arguments have grown to size, nothing here allocates on the way to a run.
class InputShapes {
 public:
  explicit InputShapes(const Signature& signature);

  /// Whether all that a plan depends on is there.
  bool can_plan(InputTensors tensors) const;
  /// Finds the values that a plan depends on. It looks at no tensor unless it has to.
  void solve_for_plan(InputTensors tensors, DimValues& values) const;
  /// Finds all values, and checks every input against its declared type and the dims' rules.
  void solve_for_run(InputTensors tensors, DimValues& values) const;

  /// The values that follow from those of the tensors that are there. A state without one has not grown yet.
  DimValues solve_for_first_state(InputTensors tensors) const;
  /// The shape of a state that starts from nothing, given those values.
  TensorShape first_shape(const Signature::State& state, const DimValues& values) const;

  /// With `fixes_all`, a plan is for these values alone, whatever the bounds. Equal keys mean equal plans.
  void write_key(InputTensors tensors, const DimValues& values, bool fixes_all,
                 std::vector<int64_t>& key) const;
  /// The symbols that get a plan for each value. Without `fixes_all`, their values follow a key's first
  /// entry.
  std::vector<std::string> free_dims() const;
  /// The symbols that have one value in that plan.
  std::map<std::string, int64_t> planned_dims(const DimValues& values, bool fixes_all) const;

  /// Rethrows an error about shapes with the dims' values and the inputs that they come from.
  [[noreturn]] void blame_dims(const InvalidArgument& error, const DimValues& values) const;

 private:
  /// The extent of an input's axis is `factor * symbol + rest`, with only earlier symbols in `rest`.
  struct Rule {
    std::string symbol;
    size_t input;
    size_t axis;
    int64_t factor;
    Dim rest;
    DimRule allowed;
    bool replans = false;
    /// Whether the axis is that along which a state grows.
    bool grows = false;
  };

  void derive_rules();
  bool add_rule(size_t input, size_t axis, std::set<std::string>& known);
  void solve(InputTensors tensors, DimValues& values) const;
  void apply(const Rule& rule, const TensorND& tensor, DimValues& values) const;
  void check_type(size_t input, const TensorND& tensor) const;
  void check_extents(size_t input, const TensorND& tensor, const DimValues& values) const;
  const std::optional<Dims>& declared(size_t input) const { return inputs_[input].declared_shape; }

  const Signature& signature_;
  const std::vector<Signature::Input>& inputs_;
  const std::map<std::string, int64_t>& fixed_;
  std::vector<Rule> rules_;
};

}  // namespace inlay::exec

#pragma once

// An operator with bodies has two forms: `opr::ControlOp`, whose bodies are programs, and `exec::ControlOp`,
// whose bodies are schedules. This is what they share.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "inlay/core/operator.h"

namespace inlay {

enum class ControlKind : uint8_t {
  /// Inputs: the condition, then the captured values. It runs body 0 if the condition holds, and else body 1.
  kIf,
  /// Inputs: the trip count, the condition, the carried values, then the captured ones. The body gets the
  /// iteration's number in place of the trip count, and gives the next condition, the carried values and the
  /// scanned ones. Outputs: the carried values, the stacks of the scanned ones, and the number of iterations.
  kWhile,
  /// Its body holds the nodes whose shapes follow from data, and runs once, when that data is known.
  kRest,
};

/// The inputs of a `kWhile`.
enum WhileInput : uint8_t { kTripCount, kWhileCondition, kFirstCarried };

/// A symbol that gets its value each time that a body is entered.
struct BodySymbol {
  std::string name;
  /// The value is the extent of `axis` in this input of the operator, or without an axis its only element.
  size_t argument = 0;
  std::optional<size_t> axis;
  int64_t most = INT64_MAX;

  bool is_bounded() const { return most != INT64_MAX; }
  Dim dim() const;
};

/// How a body is called.
struct BodyCall {
  /// By input of the body, the input of the operator that it gets.
  std::vector<size_t> arguments;
  std::vector<BodySymbol> symbols;
  /// If the body cannot run with these shapes, the error that entering it gives.
  std::string failure;
};

/// Inputs and outputs are contiguous and on the host. Even where their shapes depend on data, the operator
/// is not a late step: its bodies deal with those shapes.
class ControlOperator : public Operator {
 public:
  struct Form {
    ControlKind kind = ControlKind::kIf;
    /// The number of values that a loop carries from one iteration to the next.
    size_t carried = 0;
    VarTypes outputs;
    /// By input. Inputs past the end of the list are `kDeviceValue`.
    std::vector<InputUse> uses;
    /// The stacks of a loop that have a row for every iteration up to the trip count, even if it ends early.
    /// Another node cuts each to the number of iterations, so folding the loop again must keep their shapes.
    std::set<size_t> padded_outputs;
  };

  explicit ControlOperator(Form form) : form_(std::move(form)) {}
  const Form& form() const { return form_; }

  std::string_view name() const final;
  VarTypes infer(InferContext&) const final { return form_.outputs; }
  InputUse input_use(size_t input) const final {
    return input < form_.uses.size() ? form_.uses[input] : InputUse::kDeviceValue;
  }

 private:
  Form form_;
};

}  // namespace inlay

#pragma once

// What the two forms of an operator with bodies share: the graph's, whose bodies are programs, and the
// schedule's, whose bodies are planned.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "inlay/core/operator.h"

namespace inlay {

enum class ControlKind : uint8_t {
  /// Inputs: the condition, then the captured values. It runs body 0 if the condition holds, and else body 1.
  kIf,
  /// Inputs: the trip count, the condition, the carried values, then the captured ones. Its body gets the
  /// iteration's number in place of the trip count, and gives the next condition, the carried values and the
  /// scanned ones. Outputs: the carried values, the stacks of the scanned ones, and the number of iterations.
  kWhile,
  /// The nodes whose shapes follow from data. It runs its body once, when that data is known.
  kRest,
};

/// The inputs of a `kWhile`.
enum WhileInput : uint8_t { kTripCount, kWhileCondition, kFirstCarried };

/// A symbol that gets its value each time that a body is entered.
struct BodySymbol {
  std::string name;
  /// It is an extent of this input of the operator, or without an axis the input's only element.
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

/// Its inputs and outputs are contiguous and on the host. It is never late, whatever their shapes are.
class ControlOperator : public Operator {
 public:
  struct Form {
    ControlKind kind = ControlKind::kIf;
    size_t carried = 0;
    VarTypes outputs;
    /// By input. Those that are left out at the end are data.
    std::vector<InputUse> uses;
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

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "inlay/core/control.h"
#include "inlay/core/program.h"
#include "inlay/opr/control_flow.h"

namespace inlay::opr {

/// A body with all its shapes open, from which a plan can be made when they are known.
struct OpenBody {
  Program program;
  /// As in `BodyCall`.
  std::vector<size_t> arguments;
  /// By input of the program: whether a shape follows from its elements.
  std::vector<bool> decides_shapes;
  /// What the symbols from outside stand for.
  std::map<std::string, Dim> symbols;
};

struct Body {
  BodyCall call;
  /// Null if the call fails, or if the body is planned during the run.
  std::shared_ptr<const Program> program;
  /// For a `kRest`, unless the plan is to be saved. It also serves the sizes that `program` does not admit.
  std::shared_ptr<const OpenBody> open;
};

class ControlOp final : public ControlOperator {
 public:
  ControlOp(Form form, std::vector<Body> bodies)
      : ControlOperator(std::move(form)), bodies_(std::move(bodies)) {}
  const std::vector<Body>& bodies() const { return bodies_; }

 private:
  std::vector<Body> bodies_;
};

/// `if_else` for models as exporters write them. A branch that cannot be built for these shapes, or a second
/// one whose ranks differ from the first's, is an error only in a run that takes it.
SymbolVarArray lenient_if_else(SymbolVar condition, const Branch& then, const Branch& otherwise,
                               const OperatorNodeConfig& config);

/// A view of the first positions of an axis. Inputs: the data, and their number.
class PrefixOp final : public BuiltinOperator {
 public:
  explicit PrefixOp(size_t axis) : axis_(axis) {}
  size_t axis() const { return axis_; }

  std::string_view name() const override { return "prefix"; }
  void visit_fields(Fields& fields) override { fields("axis", axis_); }
  InputUse input_use(size_t input) const override {
    return input == 0 ? InputUse::kDeviceValue : InputUse::kHostValue;
  }
  VarTypes infer(InferContext& context) const override;
  Forwarding forwarding(std::span<const VarType> inputs, std::span<const VarType>) const override;

 private:
  size_t axis_;
};

/// A view with a new first axis of extent 1.
class AddAxisOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "add_axis"; }
  VarTypes infer(InferContext& context) const override;
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.view = ReshapeView()};
  }
};

/// The shape that both have: an extent in which they differ is unknown. The ranks must be equal.
Dims join_shapes(Dims a, const Dims& b);
/// Whether a carried value of this shape may become `next` without a change to its type.
bool admits(const Dims& shape, const Dims& next);

}  // namespace inlay::opr

#pragma once

// The base of inlay's own operators, and the few that every layer must know.

#include <string>

#include "inlay/core/attributes.h"
#include "inlay/core/operator.h"

namespace inlay {

/// A pure operator that states only mathematics. Which strides and overwrites its kernel takes is for a back
/// end's `Abilities` to say.
class BuiltinOperator : public Operator {
 public:
  /// Operators with parameters must name them all here, or unequal ones would be merged.
  virtual void visit_fields(Fields& /*fields*/) {}
  /// False if it holds more than its fields, such as a function of the user's.
  virtual bool can_be_saved() const { return true; }
  Attributes attributes() const;

  std::optional<std::string> parameters() const override { return to_string(attributes()); }
  OperatorTraits traits() const override { return {.pure = true}; }
  bool accepts_strides(size_t) const override { return true; }
  /// False if it holds axes that its builder worked out from the ranks of that time.
  virtual bool takes_any_rank() const { return false; }
};

template <class Op>
const Op* as(const OperatorPtr& op) {
  return dynamic_cast<const Op*>(op.get());
}

/// An operator without inputs whose output is persistent.
class Source : public Operator {
 public:
  VarFlag output_flags(size_t) const final;
};

/// A tensor of the caller's, which may change between runs.
class InputSource final : public Source {
 public:
  struct Param {
    DType dtype;
    /// Without it the input is planned at its tensor's present shape.
    std::optional<Dims> declared_shape;
    /// Read before each run, unless the executable has another tensor bound. May be null.
    std::shared_ptr<const TensorND> tensor;
    /// Whether the tensor is in its comp node's memory rather than the host's.
    bool on_device = false;
    /// Whether each value of an unbounded symbol gets a plan of its own, rather than dynamic storage.
    bool replans = false;
    /// Whether it stands for a carried value or the iteration's number, which only the loop's body may use.
    bool is_loop_parameter = false;
  };

  explicit InputSource(Param param) : param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return param_.on_device ? "shared_tensor" : "input"; }
  std::optional<std::string> parameters() const override;
  VarTypes infer(InferContext& context) const override;

 private:
  Param param_;
};

class ConstantSource final : public Source {
 public:
  /// `preferred` is the comp node that it takes unless a pin says otherwise.
  explicit ConstantSource(ConstantPtr constant, CompNode preferred = {})
      : constant_(std::move(constant)), preferred_(preferred) {}
  const ConstantPtr& constant() const { return constant_; }
  CompNode preferred_comp_node() const { return preferred_; }

  std::string_view name() const override { return "constant"; }
  std::optional<std::string> parameters() const override;
  VarTypes infer(InferContext& context) const override;

 private:
  ConstantPtr constant_;
  CompNode preferred_;
};

/// A small integer tensor whose elements are expressions, worked out in each run.
class DimValuesOp final : public BuiltinOperator {
 public:
  explicit DimValuesOp(VarType type) : type_(std::move(type)) {}
  const VarType& type() const { return type_; }

  std::string_view name() const override { return "dim_values"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext&) const override { return {type_}; }

 private:
  VarType type_;
};

/// Copies a value into memory of its own. Its kernel also serves every view that was refused, and so
/// must copy in row-major order between any two shapes with equal element counts.
class CopyOp final : public BuiltinOperator {
 public:
  struct Param {
    /// Pins the input.
    CompNode source;
    /// Whether input and output are in different memories. Only placement sets it.
    bool transfers = false;
    /// Whether the compiler made it. The user's graph does not decide what is dynamic through such a copy.
    bool inserted = false;
  };

  explicit CopyOp(const Param& param) : param_(param) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return param_.transfers ? "transfer" : "copy"; }
  void visit_fields(Fields& fields) override;
  OperatorTraits traits() const override { return {.crosses_comp_nodes = true}; }
  bool accepts_strides(size_t) const override { return !param_.transfers; }
  VarTypes infer(InferContext& context) const override;

 private:
  Param param_;
};

/// The type of a constant, with its `values` if it is small enough to carry them.
VarType type_of_constant(ConstantPtr constant);

/// Text that is equal for constants that are interchangeable: small ones by content, others by identity.
std::string identity_of(const Constant& constant);
/// The same for operators.
std::string identity_of(const Operator& op);

}  // namespace inlay

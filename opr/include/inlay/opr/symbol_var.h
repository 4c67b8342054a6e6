#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <vector>

#include "inlay/core/graph.h"

namespace inlay {

/// A plain number as an operand.
class Scalar {
 public:
  template <std::integral T>
  Scalar(T value) : integer_(static_cast<int64_t>(value)), is_integer_(true) {}
  template <std::floating_point T>
  Scalar(T value) : real_(static_cast<double>(value)) {}

  bool is_integer() const { return is_integer_; }
  /// A tensor of this shape, which must have one element, without a placement.
  HostTensorND to_tensor(DType dtype, const TensorShape& shape = {}) const;

 private:
  double real_ = 0;
  int64_t integer_ = 0;
  bool is_integer_ = false;
};

/// A copyable handle on a var, valid as long as its graph.
class SymbolVar {
 public:
  SymbolVar() = default;
  SymbolVar(VarNode* node) : node_(node) {}

  /// Null for a default-constructed handle, on which every other call is an error.
  VarNode* node() const { return node_; }
  const VarType& type() const { return checked()->type(); }
  DType dtype() const { return checked()->dtype(); }
  TensorShape shape() const { return checked()->shape(); }
  size_t rank() const { return type().rank(); }
  Graph& graph() const { return *checked()->owner_graph(); }

  /// Names this same var, and returns it.
  SymbolVar rename(const std::string& name) const { return &checked()->name(name); }

  /// One extent may be -1, and is then inferred.
  SymbolVar reshape(std::initializer_list<Dim> shape) const;
  SymbolVar reshape(const TensorShape& shape) const;
  SymbolVar reshape(SymbolVar shape) const;
  SymbolVar flatten() const { return reshape({-1}); }
  SymbolVar broadcast(const TensorShape& shape) const;
  /// To the value of an integer vector. A template, so that `{0}` and `{}` are shapes and not empty handles.
  SymbolVar broadcast(const std::convertible_to<SymbolVar> auto& shape) const {
    return broadcast_to_var(shape);
  }
  /// The shape as an int64 vector.
  SymbolVar symshape() const;

  /// A constant of shape {1}: int32 (int64 if it does not fit) or float32, as the number is.
  SymbolVar make_scalar(Scalar value) const;
  /// The same constant, pinned to `comp_node`.
  static SymbolVar make_scalar(Scalar value, Graph& graph, CompNode comp_node);
  /// A constant of rank 0 and this var's dtype.
  SymbolVar make_scalar_dt(Scalar value) const;

 private:
  VarNode* checked() const;
  SymbolVar broadcast_to_var(SymbolVar shape) const;

  VarNode* node_ = nullptr;
};

using SymbolVarArray = std::vector<SymbolVar>;

/// An input or output under the name that a model gives it.
struct NamedVar {
  std::string name;
  SymbolVar var;
};

/// Operands broadcast. Of two dtypes, a float beats an integer and the wider beats the narrower. A plain
/// number takes the var's dtype, except that a real number makes an integer var float32.
SymbolVar operator+(SymbolVar a, SymbolVar b);
SymbolVar operator-(SymbolVar a, SymbolVar b);
SymbolVar operator*(SymbolVar a, SymbolVar b);
SymbolVar operator/(SymbolVar a, SymbolVar b);
SymbolVar operator-(SymbolVar a);

/// `number` as the constant that it stands for beside `var`.
SymbolVar operand_beside(SymbolVar var, Scalar number);

template <class T>
concept Number = std::is_arithmetic_v<T>;

SymbolVar operator+(SymbolVar a, Number auto b) { return a + operand_beside(a, b); }
SymbolVar operator-(SymbolVar a, Number auto b) { return a - operand_beside(a, b); }
SymbolVar operator*(SymbolVar a, Number auto b) { return a * operand_beside(a, b); }
SymbolVar operator/(SymbolVar a, Number auto b) { return a / operand_beside(a, b); }
SymbolVar operator+(Number auto a, SymbolVar b) { return operand_beside(b, a) + b; }
SymbolVar operator-(Number auto a, SymbolVar b) { return operand_beside(b, a) - b; }
SymbolVar operator*(Number auto a, SymbolVar b) { return operand_beside(b, a) * b; }
SymbolVar operator/(Number auto a, SymbolVar b) { return operand_beside(b, a) / b; }

/// Sets the priority of the operator that makes `var`, and returns `var`.
SymbolVar set_priority(SymbolVar var, int priority);

/// Inserts `op` into the graph of its inputs, of which there must be one at least. If the config names a
/// comp node, data on another stream of that device is copied to it.
SymbolVarArray apply(OperatorPtr op, const SymbolVarArray& inputs, const OperatorNodeConfig& config = {});

}  // namespace inlay

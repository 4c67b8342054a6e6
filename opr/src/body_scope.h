#pragma once

#include <unordered_map>

#include "inlay/opr/control_op.h"

namespace inlay::opr {

/// The inputs of an operator with bodies, to which the bodies add what they capture.
class ControlInputs {
 public:
  explicit ControlInputs(SymbolVarArray leading) : vars_(std::move(leading)) {}

  const SymbolVarArray& vars() const { return vars_; }
  size_t capture(VarNode* var);

 private:
  SymbolVarArray vars_;
  std::unordered_map<const VarNode*, size_t> captured_;
};

/// The operators that a graph gets during its life belong to one body. Constants and inputs never do.
class BodyScope {
 public:
  explicit BodyScope(Graph& graph) : graph_(graph), first_(graph.nr_oprs_in_graph()) {}
  BodyScope(const BodyScope&) = delete;
  BodyScope& operator=(const BodyScope&) = delete;
  ~BodyScope();

  /// A var that stands for this input of the operator.
  SymbolVar add_parameter(size_t argument, const VarType& type, const std::string& name);
  /// Has the parameter stand for another input.
  void renumber(SymbolVar parameter, size_t argument) { arguments_[parameter.node()] = argument; }
  /// Has the parameter stand for a var from outside instead.
  void replace(SymbolVar parameter, SymbolVar outer) { replaced_[parameter.node()] = outer.node(); }
  /// The body that computes `results`.
  Body extract(const SymbolVarArray& results, ControlInputs& inputs) const;

 private:
  bool is_inside(const VarNode& var) const;

  Graph& graph_;
  size_t first_;
  std::unordered_map<const VarNode*, size_t> arguments_;
  std::unordered_map<const VarNode*, VarNode*> replaced_;
};

}  // namespace inlay::opr

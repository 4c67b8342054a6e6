#include "body_scope.h"

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/core/graph_access.h"
#include "inlay/opr/add_update_op.h"
#include "inlay/opr/io.h"

namespace inlay::opr {

size_t ControlInputs::capture(VarNode* var) {
  const auto [entry, is_new] = captured_.try_emplace(var, vars_.size());
  if (is_new) vars_.emplace_back(var);
  return entry->second;
}

BodyScope::~BodyScope() { GraphAccess::close_scope(graph_, first_); }

SymbolVar BodyScope::add_parameter(size_t argument, const VarType& type, const std::string& name) {
  const auto source = std::make_shared<const InputSource>(
      InputSource::Param{.dtype = type.dtype, .declared_shape = type.shape, .is_loop_parameter = true});
  VarNode* const parameter = graph_.insert_opr(source, {}, name)->output(0);
  arguments_[parameter] = argument;
  return parameter;
}

bool BodyScope::is_inside(const VarNode& var) const {
  return var.owner_opr()->id() >= first_ && !as<Source>(var.owner_opr()->op());
}

Body BodyScope::extract(const SymbolVarArray& results, ControlInputs& inputs) const {
  const auto nodes = GraphAccess::nodes(graph_).subspan(first_);
  std::vector<bool> is_needed(nodes.size());
  const auto need = [&](const VarNode* var) {
    if (is_inside(*var)) is_needed[var->owner_opr()->id() - first_] = true;
  };
  for (const SymbolVar result : results) need(result.node());
  for (size_t index = nodes.size(); index-- > 0;) {
    if (is_needed[index]) std::ranges::for_each(nodes[index]->input(), need);
  }

  Body body;
  Program program;
  std::unordered_map<const VarNode*, ValueId> ids;
  const auto value_of = [&](VarNode* var) {
    if (const auto other = replaced_.find(var); other != replaced_.end()) var = other->second;
    if (const auto known = ids.find(var); known != ids.end()) return known->second;
    const auto parameter = arguments_.find(var);
    body.call.arguments.push_back(parameter == arguments_.end() ? inputs.capture(var) : parameter->second);
    return ids[var] = program.add_input(var->type(), var->name());
  };
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (!is_needed[index]) continue;
    const OperatorNodeBase& opr = *nodes[index];
    if (opr.op()->traits().retains_arguments)
      fail<Unsupported>("a body cannot hold '{}', which may keep its tensors", opr.name());
    if (as<AddUpdateOp>(opr.op())) fail<Unsupported>("a body cannot hold the AddUpdate '{}'", opr.name());
    Node node{.op = opr.op(), .name = opr.name(), .priority = opr.priority()};
    for (VarNode* input : opr.input()) node.inputs.push_back(value_of(input));
    for (const VarNode* output : opr.output()) {
      node.outputs.push_back(ids[output] = program.add_value(output->type(), output->name()));
      program.values.back().flags = GraphAccess::declared_flags(*output);
    }
    program.nodes.push_back(std::move(node));
  }
  std::vector<ValueId> outputs;
  for (const SymbolVar result : results) outputs.push_back(value_of(result.node()));
  for (const ValueId id : outputs) program.add_output(id);
  body.program = std::make_shared<const Program>(std::move(program));
  return body;
}

}  // namespace inlay::opr

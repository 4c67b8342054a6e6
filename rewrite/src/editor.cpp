#include "editor.h"

#include <algorithm>
#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/known_view.h"
#include "inlay/core/stored_constant.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/matmul_op.h"

namespace inlay::rewrite {
namespace {

OperatorPtr known_view(const char* name, const View& view, DType dtype, const Dims& shape) {
  return std::make_shared<const KnownViewOp>(KnownViewOp::Param{name, view, dtype, shape});
}

}  // namespace

Editor::Editor(Program program)
    : program_(std::move(program)), producers_(program_.values.size()), readers_(program_.readers()) {
  for (const Node& node : program_.nodes) {
    for (const ValueId output : node.outputs) producers_[output] = &node;
  }
}

std::optional<float> Editor::scalar(ValueId id) const {
  const VarType& type = program_.values[id].type;
  if (!type.constant || !is_computed_in_float32(type.dtype) || product(type.shape) != 1) return std::nullopt;
  const std::optional<HostTensorND> data = try_load(*type.constant);
  return data ? std::optional(static_cast<float>(load_real(data->raw_ptr(), type.dtype))) : std::nullopt;
}

bool Editor::is_constant_for(ValueId id, const Node& reader) const {
  return program_.values[id].type.constant && program_.values[id].comp_node == reader.comp_node;
}

bool Editor::may_vanish(ValueId id) const { return may_be_fused_away(program_.values[id]); }

bool Editor::may_join(const Node& node, const Node& anchor) const {
  return node.comp_node == anchor.comp_node && node.priority == anchor.priority && !program_.is_late(node);
}

const Node* Editor::producer(ValueId id, const Node& anchor) const {
  return producers_[id] && may_vanish(id) && may_join(*producers_[id], anchor) ? producers_[id] : nullptr;
}

const Node* Editor::private_producer(ValueId id, const Node& anchor, size_t reads) const {
  return readers_[id].size() == reads ? producer(id, anchor) : nullptr;
}

const Node* Editor::only_reader(ValueId id, const Node& anchor) const {
  if (readers_[id].size() != 1 || !may_vanish(id)) return nullptr;
  const Node& reader = program_.nodes[readers_[id].front()];
  const bool still_reads = std::ranges::count(reader.inputs, id) > 0;
  return still_reads && may_join(reader, anchor) ? &reader : nullptr;
}

bool Editor::is_reshape(const Node& node) const {
  const std::optional<View> view = view_of(node);
  return view && std::holds_alternative<ReshapeView>(*view);
}

ValueId Editor::add(OperatorPtr op, std::vector<ValueId> inputs, VarType type, const Node& place) {
  const ValueId id = program_.values.size();
  const std::string name = program_.values[place.outputs[0]].name + ":" + std::string(op->name());
  program_.values.push_back({.type = std::move(type), .name = name, .comp_node = place.comp_node});
  Node node = place;
  node.op = std::move(op);
  node.inputs = std::move(inputs);
  node.outputs = {id};
  producers_.push_back(&added_.emplace_back(index_of(place), std::move(node)).second);
  readers_.push_back({index_of(place)});
  return id;
}

ValueId Editor::add_constant(const ConstantPtr& constant, const Node& place) {
  const auto op = std::make_shared<const ConstantSource>(constant);
  const ValueId id = add(op, {}, type_of_constant(constant), place);
  program_.values[id].flags = op->output_flags(0);
  return id;
}

ValueId Editor::add_view(const char* name, const View& view, ValueId id, const Dims& extents,
                         const Node& place) {
  return add(known_view(name, view, dtype(id), extents), {id}, {dtype(id), extents}, place);
}

ValueId Editor::reshaped(ValueId id, const Dims& wanted, const Node& place) {
  if (shape(id) == wanted) return id;
  const Node* const node = producer(id, place);
  if (node && is_reshape(*node) && shape(node->inputs[0]) == wanted) return node->inputs[0];
  return add_view("reshape", ReshapeView(), id, wanted, place);
}

ValueId Editor::transposed(ValueId id, const Permutation& order, const Node& place) {
  if (std::ranges::is_sorted(order)) return id;
  Dims extents;
  AxisView view{std::vector<AxisView::Axis>(order.size())};
  for (const size_t axis : order) {
    view.axes[axis].output_axis = extents.size();
    extents.push_back(program_.values[id].type.shape[axis]);
  }
  return add_view("transpose", view, id, extents, place);
}

ValueId Editor::cropped(ValueId id, const Dims& starts, const Dims& extents, const Node& place) {
  if (shape(id) == extents) return id;
  AxisView view;
  for (const Dim& start : starts) view.axes.push_back({.output_axis = view.axes.size(), .start = start});
  return add_view("slice", view, id, extents, place);
}

void Editor::replace(const Node& node, OperatorPtr op, std::vector<ValueId> inputs) {
  Node& target = program_.nodes[index_of(node)];
  target.op = std::move(op);
  target.inputs = std::move(inputs);
}

void Editor::replace_by_view(const Node& node, ValueId source) {
  replace(node, known_view("reshape", ReshapeView(), dtype(source), shape(node.outputs[0])), {source});
}

Program Editor::finish() && {
  std::ranges::stable_sort(added_, {}, &std::pair<size_t, Node>::first);
  std::vector<Node> nodes;
  auto next = added_.begin();
  for (size_t index = 0; index < program_.nodes.size(); ++index) {
    for (; next != added_.end() && next->first == index; ++next) nodes.push_back(std::move(next->second));
    nodes.push_back(std::move(program_.nodes[index]));
  }
  program_.nodes = std::move(nodes);
  return std::move(program_);
}

bool is_single_term(const Node* node, opr::Formula::Term::Kind kind) {
  const auto* op = node ? as<opr::ElementwiseOp>(node->op) : nullptr;
  if (!op) return false;
  const auto& terms = op->formula().terms;
  if (terms.back().kind != kind || terms.back().operand_count() != node->inputs.size()) return false;
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    const opr::Formula::Term& operand = terms[terms.back().operands[i]];
    if (operand.kind != opr::Formula::Term::Kind::kInput || operand.operands[0] != i) return false;
  }
  return true;
}

std::optional<opr::Mode> single_mode(const Node* node) {
  if (!is_single_term(node, opr::Formula::Term::Kind::kApply)) return std::nullopt;
  return as<opr::ElementwiseOp>(node->op)->formula().terms.back().mode;
}

bool is_dense_layer(const Editor& editor, const Node& node, const Node& anchor) {
  const auto* op = as<opr::MatMulOp>(node.op);
  return op && !op->epilogue() && editor.may_join(node, anchor) &&
         (!op->is_integer() || editor.is_constant_for(node.inputs.back(), anchor)) &&
         editor.is_constant_for(node.inputs[1], anchor) && editor.shape(node.inputs[1]).size() == 2;
}

std::optional<int64_t> most_elements(std::span<const Dim> shape) {
  return any_unknown(shape) ? std::nullopt : upper_bound(shape);
}

Permutation identity_order(size_t rank) {
  Permutation order(rank);
  std::iota(order.begin(), order.end(), size_t{0});
  return order;
}

}  // namespace inlay::rewrite

#include "inlay/rewrite/fuse.h"

#include <algorithm>
#include <map>
#include <set>

#include "inlay/core/elements.h"
#include "inlay/core/stored_constant.h"
#include "inlay/opr/elementwise_op.h"

namespace inlay::rewrite {
namespace {

using opr::ElementwiseOp;
using opr::EpilogueHost;
using opr::Formula;
using TermKind = Formula::Term::Kind;

// All inputs of a fused step are alive at once, where separate steps would have accumulated in place.
constexpr size_t kMaxFullSizeSources = 2;

/// Nodes that become one. Only the last one's output is read outside.
struct Group {
  /// The elementwise nodes, last first.
  std::vector<size_t> members;
  std::optional<size_t> host;
  /// The formula's inputs, the host's result among them.
  std::set<ValueId> inputs;
  size_t other_terms = 0;
  /// Whether all its terms have the vector code that keeps up with a product.
  bool is_vectorised = true;
};

bool is_vectorised(const Formula& formula) {
  return std::ranges::all_of(formula.terms, [](const Formula::Term& term) {
    return is_computed_in_float32(term.dtype) ||
           (is_8_bit_integer(term.dtype) && term.kind != TermKind::kApply);
  });
}

// A scalar may move into the formula if the result's rank does not come from it.
bool is_embeddable(const Program& program, const Node& node, ValueId id) {
  const auto is_scalar_constant = [&](ValueId value) {
    const VarType& type = program.values[value].type;
    return type.constant && type.dtype == dtype::Float32() && product(type.shape) == 1 &&
           try_load(*type.constant);
  };
  return is_scalar_constant(id) && std::ranges::any_of(node.inputs, [&](ValueId other) {
           return !is_scalar_constant(other) &&
                  program.values[other].type.rank() >= program.values[id].type.rank();
         });
}

class Grouper {
 public:
  explicit Grouper(const Program& program)
      : program_(program), readers_(program.readers()), group_of_(program.nodes.size()) {
    trace_sources();
  }

  // Going backwards, all readers of a node have their groups by the time it is asked to join one.
  std::vector<Group> run() && {
    for (size_t index = program_.nodes.size(); index-- > 0;) {
      const Node& node = program_.nodes[index];
      const auto* host = as<EpilogueHost>(node.op);
      if ((!host && !as<ElementwiseOp>(node.op)) || program_.is_late(node)) continue;
      const std::optional<size_t> joined = group_of_readers(node);
      if (host) {
        if (joined && !groups_[*joined].host && !host->epilogue() && suits_host(groups_[*joined], node))
          groups_[*joined].host = index;
      } else if (Group grown; joined && keeps_arena_narrow(groups_[*joined], node) &&
                              is_allowed(grown = with_member(groups_[*joined], index))) {
        groups_[*joined] = std::move(grown);
        group_of_[index] = joined;
      } else {
        group_of_[index] = groups_.size();
        groups_.push_back(with_member({}, index));
      }
    }
    return std::move(groups_);
  }

 private:
  const Dims& shape_of(ValueId id) const { return program_.values[id].type.shape; }

  bool is_full_size(ValueId id, const Node& reader) const {
    return !program_.values[id].type.constant && shape_of(id) == shape_of(reader.outputs[0]);
  }

  // A value that is a function of one full-size tensor alone, like the branches of a GELU, counts as that
  // one.
  void trace_sources() {
    for (ValueId id = 0; id < program_.values.size(); ++id) source_of_.push_back(id);
    for (const Node& node : program_.nodes) {
      if (!as<ElementwiseOp>(node.op)) continue;
      const std::set<ValueId> sources = full_size_sources({node.inputs.begin(), node.inputs.end()}, node);
      if (sources.size() == 1) source_of_[node.outputs[0]] = *sources.begin();
    }
  }

  std::set<ValueId> full_size_sources(const std::set<ValueId>& inputs, const Node& reader) const {
    std::set<ValueId> sources;
    for (const ValueId input : inputs) {
      if (is_full_size(input, reader)) sources.insert(source_of_[input]);
    }
    return sources;
  }

  std::optional<size_t> group_of_readers(const Node& node) const {
    const ValueId output = node.outputs[0];

    if (readers_[output].empty() || !may_be_fused_away(program_.values[output])) return std::nullopt;
    const std::optional<size_t> group = group_of_[readers_[output].front()];
    const auto is_member = [&](size_t reader) { return group_of_[reader] == group; };
    if (!group || !std::ranges::all_of(readers_[output], is_member)) return std::nullopt;
    const Node& last = program_.nodes[groups_[*group].members.front()];
    // Under a broadcast, a smaller node would be computed again for every repeat.
    const bool matches = node.comp_node == last.comp_node && node.priority == last.priority &&
                         shape_of(output) == shape_of(last.outputs[0]);
    return matches ? group : std::nullopt;
  }

  Group with_member(Group group, size_t index) const {
    const Node& node = program_.nodes[index];
    const Formula& formula = as<ElementwiseOp>(node.op)->formula();
    group.members.push_back(index);
    group.is_vectorised = group.is_vectorised && is_vectorised(formula);
    group.inputs.erase(node.outputs[0]);
    for (const Formula::Term& term : formula.terms) {
      if (term.kind == TermKind::kInput && !is_embeddable(program_, node, node.inputs[term.operands[0]])) {
        group.inputs.insert(node.inputs[term.operands[0]]);
      } else {
        ++group.other_terms;
      }
    }
    return group;
  }

  bool suits_host(const Group& group, const Node& node) const {
    const DType sums = program_.values[node.outputs[0]].type.dtype;
    return (group.is_vectorised || sums.is_integer()) &&
           group.inputs.size() <= as<EpilogueHost>(node.op)->most_epilogue_inputs(sums);
  }

  // Taking in a quantisation gives the group a float input where it had an 8-bit one. That costs no memory
  // only if the group can still become the epilogue of the step that makes the floats, so the group must have
  // no host yet, and no other full-size input that is wider than 8 bits.
  bool keeps_arena_narrow(const Group& group, const Node& node) const {
    if (as<ElementwiseOp>(node.op)->formula().terms.back().kind != TermKind::kQuantize) return true;
    return !group.host && std::ranges::all_of(group.inputs, [&](ValueId id) {
      return !is_full_size(id, node) || is_8_bit_integer(program_.values[id].type.dtype);
    });
  }

  bool is_allowed(const Group& group) const {
    return group.inputs.size() <= Formula::kMaxInputs &&
           group.inputs.size() + group.other_terms <= Formula::kMaxTerms &&
           (!group.host || suits_host(group, program_.nodes[*group.host])) &&
           full_size_sources(group.inputs, program_.nodes[group.members.front()]).size() <=
               kMaxFullSizeSources;
  }

  const Program& program_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<ValueId> source_of_;
  /// A host is in none, since its own inputs must stay values.
  std::vector<std::optional<size_t>> group_of_;
  std::vector<Group> groups_;
};

class FormulaBuilder {
 public:
  explicit FormulaBuilder(const Program& program) : program_(program) {}

  uint8_t term_for(ValueId id) {
    const auto [entry, is_new] = term_of_.try_emplace(id);
    if (is_new) {
      entry->second = formula_.input(inputs_.size(), program_.values[id].type.dtype);
      inputs_.push_back(id);
    }
    return entry->second;
  }

  void append(const Node& node) {
    std::vector<uint8_t> renumbered;
    for (Formula::Term term : as<ElementwiseOp>(node.op)->formula().terms) {
      if (term.kind == TermKind::kInput) {
        const ValueId id = node.inputs[term.operands[0]];
        renumbered.push_back(is_embeddable(program_, node, id)
                                 ? formula_.constant(*program_.values[id].type.constant->load().ptr<float>())
                                 : term_for(id));
        continue;
      }
      for (size_t i = 0; i < term.operand_count(); ++i) term.operands[i] = renumbered[term.operands[i]];
      renumbered.push_back(static_cast<uint8_t>(formula_.terms.size()));
      formula_.terms.push_back(term);
    }
    term_of_[node.outputs[0]] = renumbered.back();
  }

  const Formula& formula() const { return formula_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }

 private:
  const Program& program_;
  Formula formula_;
  std::vector<ValueId> inputs_;
  std::map<ValueId, uint8_t> term_of_;
};

Node merge(const Program& program, const Group& group) {
  FormulaBuilder builder(program);
  if (group.host) builder.term_for(program.nodes[*group.host].outputs[0]);
  std::for_each(group.members.rbegin(), group.members.rend(),
                [&](size_t index) { builder.append(program.nodes[index]); });
  Node fused = program.nodes[group.members.front()];
  if (!group.host) {
    fused.op = std::make_shared<const ElementwiseOp>(builder.formula());
    fused.inputs = builder.inputs();
    return fused;
  }
  const Node& host = program.nodes[*group.host];
  fused.op = as<EpilogueHost>(host.op)->with_epilogue(builder.formula());
  fused.inputs = host.inputs;
  fused.inputs.insert(fused.inputs.end(), builder.inputs().begin() + 1, builder.inputs().end());
  return fused;
}

}  // namespace

Program fuse(Program program, const KernelTest& has_kernel) {
  for (const Group& group : Grouper(program).run()) {
    Node fused = merge(program, group);
    if (!has_kernel(program, fused)) continue;
    for (const size_t member : group.members) program.nodes[member].op = nullptr;
    if (group.host) program.nodes[*group.host].op = nullptr;
    program.nodes[group.members.front()] = std::move(fused);
  }
  std::erase_if(program.nodes, [](const Node& node) { return !node.op; });
  return program;
}

}  // namespace inlay::rewrite

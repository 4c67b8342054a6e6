#include "state/versions.h"

#include <algorithm>
#include <deque>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/cache_write_op.h"
#include "orders.h"

namespace inlay::plan {
namespace {

using Version = ProgramState::Version;

bool has(std::span<const Version> versions, Sharing sharing) {
  return std::ranges::count(versions, sharing, &Version::sharing) > 0;
}

}  // namespace

std::vector<ValueId> with_views(const Program& program, const std::vector<std::vector<size_t>>& readers,
                                std::vector<ValueId> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    for (const size_t index : readers[values[i]]) {
      const Node& node = program.nodes[index];
      if (node.inputs[0] == values[i] && program.forwarding(node).view &&
          std::ranges::count(values, node.outputs[0]) == 0)
        values.push_back(node.outputs[0]);
    }
  }
  return values;
}

VersionFinder::VersionFinder(const Program& program)
    : program_(program),
      producers_(program.producers()),
      readers_(program.readers()),
      successors_(program.nodes.size()),
      is_taken_(program.values.size()) {
  const std::vector<std::vector<size_t>> predecessors = predecessors_of(program);
  for (size_t index = 0; index < predecessors.size(); ++index) {
    for (const size_t earlier : predecessors[index]) successors_[earlier].push_back(index);
  }
}

std::vector<VersionFinder::Link> VersionFinder::links_to(ValueId id, const ProgramInput& input) const {
  const Value& value = program_.values[id];
  const Value& state = program_.values[input.value];
  if (!producers_[id] || is_taken_[id] || value.type.dtype != state.type.dtype ||
      value.comp_node != state.comp_node || value.type.alignment > 1 || !may_be_fused_away(value) ||
      has_any(value.flags, VarFlag::NO_SYS_MEM_ALLOC | VarFlag::PERSISTENT_DEVICE_VALUE))
    return {};
  const Node& node = program_.nodes[*producers_[id]];
  if (program_.is_late(node) || node.op->traits().retains_arguments) return {};
  const Forwarding offers = program_.forwarding(node);
  const Dims& capacity = input.state->capacity;
  const bool fills_state = product(value.type.shape) == product(capacity);
  if (!fills_state && value.type.rank() != capacity.size()) return {};
  if (offers.view) {
    if (!fills_state || state.type.shape != capacity || !std::holds_alternative<ReshapeView>(*offers.view))
      return {};
    return {{{id, Sharing::kView}, node.inputs[0]}};
  }
  const auto takes_strides = [&](size_t operand) {
    return Region::within(value.type, capacity).is_contiguous() ||
           (program_.writes_any_strides(node) && program_.reads_any_strides(node, operand));
  };
  std::vector<Link> links;
  if (offers.concat_axis && program_.writes_any_strides(node) && program_.reads_any_strides(node, 0))
    links.push_back({{id, Sharing::kAppend}, node.inputs[0]});
  for (const MayOverwrite& offer : offers.overwrites) {
    if (offer.output >= node.outputs.size() || offer.input >= node.inputs.size()) continue;
    const VarType& source = program_.values[node.inputs[offer.input]].type;
    if (node.outputs[offer.output] == id && source.dtype == value.type.dtype &&
        source.shape == value.type.shape && takes_strides(offer.input))
      links.push_back({{id, Sharing::kOverwrite}, node.inputs[offer.input]});
  }
  return links;
}

// The shortest leaves the old value whole for longest.
std::optional<VersionFinder::Versions> VersionFinder::shortest_chain(const ProgramInput& input,
                                                                     ValueId next) const {
  // By value, the version that takes its bytes.
  std::map<ValueId, Version> taker;
  for (std::deque<ValueId> open{next}; !open.empty(); open.pop_front()) {
    if (open.front() == input.value) {
      Versions versions;
      for (ValueId id = input.value; id != next; id = versions.back().value) versions.push_back(taker.at(id));
      return versions;
    }
    for (const Link& link : links_to(open.front(), input)) {
      if (taker.try_emplace(link.source, link.version).second) open.push_back(link.source);
    }
  }
  return std::nullopt;
}

/// Whether the writer reads the old contents only as the operand that it offers to write over.
bool VersionFinder::reads_only_its_target(const Node& writer, ValueId result,
                                          const std::vector<ValueId>& old) const {
  std::vector<ValueId> read = program_.needed_inputs(writer);
  std::erase_if(read, [&](ValueId id) { return std::ranges::count(old, id) == 0; });
  if (read.size() == 1) return true;
  return std::ranges::count(read, read[0]) == std::ssize(read) &&
         std::ranges::all_of(program_.forwarding(writer).overwrites, [&](const MayOverwrite& offer) {
           return writer.outputs[offer.output] != result || offer.tolerates_same_input;
         });
}

bool VersionFinder::leads_to_any(size_t start, const std::vector<size_t>& targets) const {
  std::vector<bool> is_reached(successors_.size());
  for (std::vector<size_t> open{start}; !open.empty();) {
    const size_t index = open.back();
    open.pop_back();
    for (const size_t later : successors_[index]) {
      if (is_reached[later]) continue;
      is_reached[later] = true;
      open.push_back(later);
    }
  }
  return std::ranges::any_of(targets, [&](size_t index) { return is_reached[index]; });
}

/// Puts each writer after the readers of what it destroys. False, with no change, if no order allows that.
bool VersionFinder::order_writers(const ProgramInput& input, const Versions& versions) {
  bool is_safe = true;
  std::vector<size_t> extended;
  for_each_overwrite(input.value, versions, [&](ValueId result, std::vector<ValueId> old) {
    const size_t writer = *producers_[result];
    old = with_views(program_, readers_, std::move(old));
    std::vector<size_t> others;
    for (const ValueId id : old) others.insert(others.end(), readers_[id].begin(), readers_[id].end());
    std::erase(others, writer);
    is_safe = is_safe && reads_only_its_target(program_.nodes[writer], result, old) &&
              (others.empty() || !leads_to_any(writer, others));
    for (const size_t reader : others) successors_[reader].push_back(writer);
    extended.insert(extended.end(), others.begin(), others.end());
  });
  for (size_t i = 0; !is_safe && i < extended.size(); ++i) successors_[extended[i]].pop_back();
  return is_safe;
}

/// Writing a cache that has just been extended fills the new room, and what the caller has marked as padding.
bool VersionFinder::only_extends(const Versions& versions) const {
  for (size_t i = 0; i < versions.size(); ++i) {
    if (versions[i].sharing != Sharing::kOverwrite) continue;
    if (i == 0 || versions[i - 1].sharing != Sharing::kAppend ||
        !as<opr::CacheWriteOp>(program_.nodes[*producers_[versions[i].value]].op))
      return false;
  }
  return true;
}

std::optional<VersionFinder::Versions> VersionFinder::find(const ProgramInput& input, bool may_overwrite) {
  const ValueId next = program_.nodes[program_.sink_of(*input.state)].inputs[0];
  std::optional<Versions> versions = shortest_chain(input, next);
  if (!versions) return std::nullopt;
  // Views are dense, and so have the state's strides only while its shape stays the same.
  if (has(*versions, Sharing::kView) &&
      (has(*versions, Sharing::kAppend) || program_.values[next].type.shape != input.state->capacity))
    return std::nullopt;
  if (!(may_overwrite || only_extends(*versions)) || !order_writers(input, *versions)) return std::nullopt;
  for (const Version& version : *versions) is_taken_[version.value] = true;
  return versions;
}

}  // namespace inlay::plan

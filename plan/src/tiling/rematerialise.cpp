#include "rematerialise.h"

#include <algorithm>
#include <map>
#include <set>

namespace inlay::plan {
namespace {

/// No further tensor is looked at once this many chains have been found.
constexpr size_t kEnoughChains = 3;
constexpr size_t kLongestChain = 12;
/// A longer chain is tried only if it keeps at most this share of the bytes that the shorter one kept alive.
constexpr double kLeastGain = 0.8;

/// A chain of steps that runs a second time, to compute `value` again.
struct Rematerialisation {
  ValueId value = 0;
  /// The chain runs just before this step. This reader and all later ones get the copy.
  size_t late_reader = 0;
  std::set<size_t> steps;
};

bool may_run_twice(const TilingGraph& graph, ValueId id) {
  const TilingGraph::Tensor& tensor = graph.tensors[id];
  if (tensor.producer == TilingGraph::kNone || tensor.bytes == 0) return false;
  const Node& node = graph.program.nodes[tensor.producer];
  return node.kernel && node.op->traits().pure && !node.op->traits().retains_arguments &&
         node.outputs.size() == 1 && may_be_fused_away(graph.program.values[id]);
}

/// The reader that follows the longest gap between two readers.
size_t find_late_reader(const std::vector<size_t>& readers) {
  size_t best = 1;
  for (size_t i = 2; i < readers.size(); ++i) {
    if (readers[i] - readers[i - 1] > readers[best] - readers[best - 1]) best = i;
  }
  return readers[best];
}

// Grows a chain backwards from `value`. The chain's inputs must stay alive until it runs, so each round adds
// the producer of the input that is the most costly to keep.
void add_chains(const TilingGraph& graph, ValueId value, std::vector<Rematerialisation>& chains) {
  Rematerialisation chain{value, find_late_reader(graph.tensors[value].readers)};
  const auto kept_bytes = [&](ValueId id) {
    return graph.use_of(id).outlives(chain.late_reader - 1) ? 0 : graph.memory.chunk_bytes(id);
  };
  size_t last_bytes = graph.memory.own_bytes(value);
  std::set<ValueId> sources;
  for (ValueId next = value; may_run_twice(graph, next) && chain.steps.size() < kLongestChain;) {
    const size_t step = graph.tensors[next].producer;
    chain.steps.insert(step);
    sources.erase(next);
    for (const ValueId id : graph.reads(step)) {
      if (kept_bytes(id) > 0 && !chain.steps.contains(graph.tensors[id].producer)) sources.insert(id);
    }
    size_t bytes = 0;
    for (const ValueId id : sources) bytes += kept_bytes(id);
    if (static_cast<double>(bytes) <= kLeastGain * static_cast<double>(last_bytes)) {
      chains.push_back(chain);
      last_bytes = bytes;
    }
    if (sources.empty()) return;
    next = std::ranges::max(sources, {}, kept_bytes);
  }
}

void replace_value(Node& node, mem::LiveModel::Access& access, ValueId value, ValueId replacement) {
  std::ranges::replace(node.inputs, value, replacement);
  std::ranges::replace(node.outputs, value, replacement);
  access.replace(value, replacement);
}

ValueId add_copy_of(TilingGraph& graph, ValueId original) {
  Value copy = graph.program.values[original];
  copy.name += ":again";
  copy.origin = nullptr;
  graph.program.values.push_back(std::move(copy));
  graph.tensors.push_back({graph.tensors[original].bytes});
  return graph.memory.add_copy_of(original);
}

TilingGraph rematerialise(const TilingGraph& graph, const Rematerialisation& chain) {
  TilingGraph changed = graph;
  std::map<ValueId, ValueId> copies;
  std::vector<Node> nodes;
  std::vector<mem::LiveModel::Access> accesses;
  std::vector<TilingGraph::Operation> operations;
  for (const size_t step : chain.steps) {
    Node& node = nodes.emplace_back(graph.program.nodes[step]);
    node.name += ":again";
    accesses.push_back(graph.memory.nodes[step]);
    operations.push_back(graph.operations[step]);
    copies.emplace(node.outputs[0], add_copy_of(changed, node.outputs[0]));
    for (const auto& [original, copy] : copies) replace_value(node, accesses.back(), original, copy);
    changed.rematerialised += graph.is_view(step) ? 0 : 1;
  }
  const ValueId result = copies.at(chain.value);
  for (size_t step = chain.late_reader; step < graph.operations.size(); ++step)
    replace_value(changed.program.nodes[step], changed.memory.nodes[step], chain.value, result);
  const auto insert = [&](auto& sequence, const auto& added) {
    sequence.insert(sequence.begin() + static_cast<ptrdiff_t>(chain.late_reader), added.begin(), added.end());
  };
  insert(changed.program.nodes, nodes);
  insert(changed.memory.nodes, accesses);
  insert(changed.operations, operations);
  changed.update();
  return changed;
}

/// The tensors with several readers that are alive during the steps [first, end).
std::vector<ValueId> find_shared_tensors(const TilingGraph& graph, size_t first, size_t end) {
  std::vector<ValueId> values;
  for (ValueId id = 0; id < graph.tensors.size(); ++id) {
    const TilingGraph::Tensor& tensor = graph.tensors[id];
    if (graph.memory.own_bytes(id) == 0 || graph.memory.tensors[id].kept || tensor.readers.size() < 2 ||
        !may_run_twice(graph, id))
      continue;
    const size_t late = find_late_reader(tensor.readers);
    const auto is_sink = [&](size_t reader) { return as<SinkOp>(graph.program.nodes[reader].op) != nullptr; };
    if (tensor.producer < end && late >= first && late > tensor.readers.front() &&
        std::ranges::none_of(tensor.readers, is_sink))
      values.push_back(id);
  }
  return values;
}

}  // namespace

std::vector<TilingGraph> find_rematerialisations(const TilingGraph& graph, size_t first, size_t end) {
  std::vector<ValueId> values = find_shared_tensors(graph, first, end);
  // The step before may have written over such a tensor, as the second pass of a norm does.
  if (values.empty() && first > 0 && !graph.memory.nodes[first - 1].overwrites.empty())
    values = find_shared_tensors(graph, first - 1, end);
  // The largest tensors come first, and among equals the longest-lived.
  std::ranges::stable_sort(values, std::greater(), [&](ValueId id) {
    const mem::ChunkUse& use = graph.use_of(id);
    const size_t last_use = use.kept ? graph.operations.size() : use.last_own_step;
    return std::pair(graph.memory.own_bytes(id), last_use - use.first_step);
  });
  std::vector<Rematerialisation> chains;
  for (size_t index = 0; index < values.size() && chains.size() < kEnoughChains; ++index)
    add_chains(graph, values[index], chains);
  std::vector<TilingGraph> graphs;
  for (const Rematerialisation& chain : chains) graphs.push_back(rematerialise(graph, chain));
  return graphs;
}

}  // namespace inlay::plan

#include "copy_masks.h"

#include <algorithm>
#include <map>
#include <utility>

namespace inlay::plan {
namespace {

/// A tensor is far smaller than another if it has at most its bytes divided by this.
constexpr size_t kFarSmaller = 8;
/// An outer product is cheap, and so is a product with a few terms.
constexpr double kMostFlopsPerByte = 4;
/// A chain also takes in the tensors that have `least_bytes` divided by this, such as the bools behind a
/// bias.
constexpr size_t kSmallerInChain = 32;
constexpr size_t kLongestChain = 64;
constexpr size_t kMostCopies = 16'384;

class MaskCopier {
 public:
  MaskCopier(const TilingGraph& graph, size_t least_bytes)
      : graph_(graph), least_bytes_(std::max<size_t>(least_bytes, 1)), facts_(graph.tensors.size()) {}

  CopiedMasks run() && {
    const size_t steps = graph_.operations.size();
    for (size_t step = 0; step < steps; ++step) classify(step);
    for (size_t step = 0; step < steps; ++step) {
      for (const ValueId id : masks_read_by(step)) ++facts_[graph_.memory.tensors[id].chunk].readers;
    }
    result_.program = graph_.program;
    result_.program.nodes.clear();
    for (size_t step = 0; step < steps; ++step) copy_for(step);
    return std::move(result_);
  }

 private:
  struct Facts {
    bool is_mask = false;
    /// One of the steps behind the value makes far more bytes than it reads.
    bool expands = false;
    /// The steps that read the value or a view of it, and make no mask themselves.
    size_t readers = 0;
    bool is_copied = false;
  };

  size_t arena_bytes(ValueId id) const { return graph_.memory.chunk_bytes(id); }
  bool is_mask(ValueId id, size_t least) const { return facts_[id].is_mask && arena_bytes(id) >= least; }

  bool is_cheap(size_t step) const {
    const TilingGraph::Operation& operation = graph_.operations[step];
    const Node& node = graph_.program.nodes[step];
    if (!node.kernel || node.outputs.size() != 1 || operation.has_side_effects) return false;
    const ValueId output = node.outputs[0];
    return may_be_fused_away(graph_.program.values[output]) && !graph_.memory.tensors[output].kept &&
           (graph_.is_view(step) || !operation.tile_axes.empty()) &&
           operation.flops <= kMostFlopsPerByte * static_cast<double>(graph_.tensors[output].bytes);
  }

  void classify(size_t step) {
    if (!is_cheap(step)) return;
    const ValueId output = graph_.program.nodes[step].outputs[0];
    const std::vector<ValueId>& reads = graph_.reads(step);
    if (graph_.is_view(step)) {
      facts_[output] = facts_[reads[0]];
      return;
    }
    const size_t small = graph_.tensors[output].bytes / kFarSmaller;
    facts_[output].is_mask = std::ranges::all_of(
        reads, [&](ValueId id) { return facts_[id].is_mask || arena_bytes(id) <= small; });
    // In the relaxed model a chunk has the id of the value that it was made for.
    const auto is_small = [&](ValueId id) {
      return graph_.tensors[graph_.memory.tensors[id].chunk].bytes <= small;
    };
    facts_[output].expands = std::ranges::all_of(reads, is_small) ||
                             std::ranges::any_of(reads, [&](ValueId id) { return facts_[id].expands; });
  }

  /// None if the step makes a large mask itself, or cannot be in a loop.
  std::set<ValueId> masks_read_by(size_t step) const {
    const Node& node = graph_.program.nodes[step];
    std::set<ValueId> masks;
    if (graph_.operations[step].tile_axes.empty() || is_mask(node.outputs[0], least_bytes_)) return masks;
    for (const ValueId id : graph_.reads(step)) {
      if (is_mask(id, least_bytes_)) masks.insert(id);
    }
    return masks;
  }

  /// The steps to copy for the reader. None if they are too many.
  std::set<size_t> find_chain(size_t reader) const {
    std::vector<ValueId> pending;
    for (const ValueId id : masks_read_by(reader)) {
      // A loop takes in a plain chain with one reader as it is.
      if (facts_[id].expands || facts_[graph_.memory.tensors[id].chunk].readers > 1) pending.push_back(id);
    }
    std::set<size_t> chain;
    while (!pending.empty()) {
      const size_t step = graph_.tensors[pending.back()].producer;
      pending.pop_back();
      if (!chain.insert(step).second) continue;
      if (chain.size() > kLongestChain) return {};
      for (const ValueId id : graph_.reads(step)) {
        if (is_mask(id, least_bytes_ / kSmallerInChain + 1)) pending.push_back(id);
      }
    }
    return chain;
  }

  ValueId add_copy_of(ValueId original) {
    Value copy = graph_.program.values[original];
    if (facts_[original].is_copied) copy.name += ":again";
    copy.origin = nullptr;
    // With fixed dims a mask is known beforehand, but only the run is to compute it.
    copy.type.constant = nullptr;
    result_.program.values.push_back(std::move(copy));
    return *result_.copies.insert(result_.program.values.size() - 1).first;
  }

  void copy_for(size_t reader) {
    std::map<ValueId, ValueId> copies;
    const auto add = [&](Node node) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const auto copy = copies.find(node.inputs[i]);
        if (copy != copies.end() && node.op->input_use(i) == InputUse::kDeviceValue)
          node.inputs[i] = copy->second;
      }
      result_.program.nodes.push_back(std::move(node));
    };
    for (const size_t step : result_.copies.size() < kMostCopies ? find_chain(reader) : std::set<size_t>()) {
      Node node = graph_.program.nodes[step];
      const ValueId original = node.outputs[0];
      node.outputs[0] = copies[original] = add_copy_of(original);
      node.priority = graph_.program.nodes[reader].priority;
      if (std::exchange(facts_[original].is_copied, true)) {
        node.name += ":again";
        result_.repeats += graph_.is_view(step) ? 0 : 1;
      }
      add(std::move(node));
    }
    add(graph_.program.nodes[reader]);
  }

  const TilingGraph& graph_;
  size_t least_bytes_;
  /// By value.
  std::vector<Facts> facts_;
  CopiedMasks result_;
};

}  // namespace

CopiedMasks copy_masks(const TilingGraph& graph, size_t least_bytes) {
  return MaskCopier(graph, least_bytes).run();
}

}  // namespace inlay::plan

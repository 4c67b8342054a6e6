// An If whose branches differ in rank, as PyTorch writes for `squeeze(dim)` of an open dim.

#include <algorithm>
#include <map>
#include <unordered_map>

#include "branches.h"
#include "inlay/core/error.h"
#include "inlay/core/graph_access.h"

namespace inlay::onnx {
namespace {

/// The search for a place where the ranks agree ends so many nodes after the If.
constexpr size_t kMostTriedNodes = 256;

/// Whether a branch can give either without hiding a rank. The length of a shape is the rank of a reshape.
bool can_join(const Operand& a, const Operand& b) {
  if (a.sequence || b.sequence) return a.sequence && b.sequence;
  if (a.tensor.rank() != b.tensor.rank()) return false;
  if (a.tensor.rank() != 1 || !a.tensor.dtype().is_integer()) return true;
  const Dim& first = a.tensor.type().shape[0];
  const Dim& second = b.tensor.type().shape[0];
  return !first.is_constant() || !second.is_constant() || first == second;
}

class BranchReaders {
 public:
  BranchReaders(const FlatBody& body, size_t index, Operands& values, BodyLowerer& lowerer)
      : body_(body),
        if_(body.nodes[index]),
        condition_(values[if_.inputs[0]].tensor),
        values_(values),
        lowerer_(lowerer),
        end_(index + 1) {
    for (size_t i = end_; i < body.nodes.size(); ++i) {
      for (const ValueId value : body.nodes[i].reads()) last_readers_[value] = i;
    }
    for (const ValueId value : body.outputs) last_readers_[value] = body.nodes.size();
  }

  size_t lower() {
    const size_t after_if = end_;
    const size_t first_tried = condition_.graph().nr_oprs_in_graph();
    const bool agree = search();
    // The tried operators lie outside any branch, so nothing may be merged with them.
    GraphAccess::close_scope(condition_.graph(), first_tried);
    if (agree) {
      lower_together();
      return end_;
    }
    const auto branch = [&](bool is_then) { return lower_branch(is_then); };
    define(if_.outputs, lower_branches(condition_, branch, branch_to_keep(), if_.name));
    return after_if;
  }

 private:
  /// The If's results and their readers' results, if one branch is taken.
  struct Trial {
    std::map<ValueId, Operand> values;
    bool has_failed = false;
  };

  Operands lower_branch(bool is_then) {
    return lowerer_.lower_body(*std::ranges::find(if_.bodies, branch_name(is_then), &FlatBody::attribute),
                               {});
  }

  void define(const std::vector<ValueId>& ids, const Operands& operands) {
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] != kNoValue) values_[ids[i]] = operands[i];
    }
  }

  /// Whether all the node's outputs could be made.
  bool try_node(const FlatNode& node) try {
    lowerer_.lower_node(node);
    return std::ranges::all_of(node.outputs,
                               [&](ValueId id) { return id == kNoValue || values_[id].exists(); });
  } catch (const Error&) {
    return false;
  }

  void record(const FlatNode& node, Trial& trial) const {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) trial.values[id] = values_[id];
    }
  }

  /// Lowers the following nodes for each branch, and says whether that comes to results that can be joined.
  bool search() {
    for (const bool is_then : {true, false}) {
      define(if_.outputs, lower_branch(is_then));
      record(if_, is_then ? then_ : else_);
    }
    const size_t limit = std::min(body_.nodes.size(), end_ + kMostTriedNodes);
    const auto joins = [&](ValueId id) { return can_join(then_.values.at(id), else_.values.at(id)); };
    while (!std::ranges::all_of(live_values(), joins)) {
      if (end_ == limit || !try_for_both(body_.nodes[end_++])) return false;
    }
    return true;
  }

  bool try_for_both(const FlatNode& node) {
    std::vector<ValueId> differing = node.reads();
    std::erase_if(differing, [&](ValueId id) { return !then_.values.contains(id); });
    (differing.empty() ? others_ : readers_).push_back(&node);
    if (differing.empty()) return try_node(node);
    for (Trial* trial : {&then_, &else_}) {
      for (const ValueId id : differing) values_[id] = trial->values.at(id);
      trial->has_failed = !try_node(node);
      record(node, *trial);
    }
    return !then_.has_failed && !else_.has_failed;
  }

  /// Those of the trials' values that are read from `end_` on.
  std::vector<ValueId> live_values() const {
    std::vector<ValueId> live;
    for (const auto& [id, operand] : then_.values) {
      const auto reader = last_readers_.find(id);
      if (reader != last_readers_.end() && reader->second >= end_) live.push_back(id);
    }
    return live;
  }

  void lower_together() {
    for (const FlatNode* node : others_) lowerer_.lower_node(*node);
    const std::vector<ValueId> live = live_values();
    if (live.empty()) return;
    const auto branch = [&](bool is_then) {
      define(if_.outputs, lower_branch(is_then));
      for (const FlatNode* node : readers_) lowerer_.lower_node(*node);
      Operands results;
      for (const ValueId id : live) results.push_back(values_[id]);
      return results;
    };
    define(live, lower_branches(condition_, branch, OtherRank::kKeepThen, if_.name));
  }

  bool suits(const Trial& trial) const {
    for (size_t i = 0; i < body_.outputs.size() && !then_.has_failed && !else_.has_failed; ++i) {
      const auto& declared = body_.source->outputs[i].shape;
      const auto made = trial.values.find(body_.outputs[i]);
      if (!declared || made == trial.values.end() || made->second.sequence) continue;
      if (made->second.tensor.rank() != declared->size()) return false;
    }
    return !trial.has_failed;
  }

  OtherRank branch_to_keep() const {
    return !suits(then_) && suits(else_) ? OtherRank::kKeepElse : OtherRank::kKeepThen;
  }

  const FlatBody& body_;
  const FlatNode& if_;
  SymbolVar condition_;
  Operands& values_;
  BodyLowerer& lowerer_;
  /// The index of the last node that reads a value. The body's outputs are read after all nodes.
  std::unordered_map<ValueId, size_t> last_readers_;
  /// The index of the first node that has not been tried.
  size_t end_;
  /// The tried nodes that depend on the If, and those that do not.
  std::vector<const FlatNode*> readers_;
  std::vector<const FlatNode*> others_;
  Trial then_;
  Trial else_;
};

}  // namespace

size_t lower_with_readers(const FlatBody& body, size_t index, Operands& values, BodyLowerer& lowerer) {
  return BranchReaders(body, index, values, lowerer).lower();
}

}  // namespace inlay::onnx

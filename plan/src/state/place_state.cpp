// A state's next value reaches the state's memory in one of three ways, of which the first is the best:
//
//   in place       each node from the input to the next value appends, or writes over its operand
//   by a step      which copies it there once the old value has been read
//   after the run  the executor copies it. Until then it stays in the arena, and the old value stays whole

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "state/state_passes.h"
#include "state/versions.h"

namespace inlay::plan {
namespace {

/// A smaller value waits for the end of the run, so that a run which fails leaves the state as it was.
constexpr int64_t kLeastBytesCopiedEarly = 64 << 10;

class StatePlacer {
 public:
  explicit StatePlacer(Program program) : program_(std::move(program)) {
    for (Node& node : program_.nodes) node.after.clear();
    for (ProgramInput& input : program_.inputs) {
      if (!input.state) continue;
      input.state->versions.clear();
      states_.push_back(&input);
      holders_[input.value] = &input;
    }
  }

  Program run(bool may_overwrite) && {
    // Where only the run can tell that a state is too small, a refusal must find all states whole.
    may_overwrite = may_overwrite && std::ranges::all_of(states_, [&](const ProgramInput* input) {
                      return !input->state->is_in_branches && type_of(next_of(*input)).has_known_shape();
                    });
    std::vector<ProgramInput*> others;
    VersionFinder finder(program_);
    for (ProgramInput* input : states_) {
      if (input->state->is_in_branches) continue;
      std::optional<VersionFinder::Versions> versions = finder.find(*input, may_overwrite);
      if (!versions) others.push_back(input);
      for (const ProgramState::Version& version : versions.value_or(VersionFinder::Versions()))
        add_version(*input, version);
    }
    producers_ = program_.producers();
    readers_ = program_.readers();
    for (ProgramInput* input : others) copy_next_value(*input, may_overwrite);
    copy_for_demanding_readers();
    order_writers();
    return std::move(program_);
  }

 private:
  const VarType& type_of(ValueId id) const { return program_.values[id].type; }
  ValueId& next_of(const ProgramInput& input) {
    return program_.nodes[program_.sink_of(*input.state)].inputs[0];
  }

  void add_version(ProgramInput& input, const ProgramState::Version& version) {
    input.state->versions.push_back(version);
    holders_[version.value] = &input;
  }

  /// The value that `id` may be a view of.
  ValueId viewed_by(ValueId id) const {
    while (producers_[id] && program_.forwarding(program_.nodes[*producers_[id]]).view)
      id = program_.nodes[*producers_[id]].inputs[0];
    return id;
  }

  /// Adds a copy in front of the node `reader`, once `copy_for_demanding_readers` lists the nodes anew.
  ValueId add_copy(ValueId id, size_t reader, CompNode target) {
    const bool transfers = !share_memory(program_.values[id].comp_node, target);
    return before_[reader]
        .emplace_back(program_.make_copy(id, program_.nodes[reader], target, transfers))
        .outputs[0];
  }

  bool is_large(const VarType& type) const {
    return upper_bound(type.shape).value_or(0) >=
           kLeastBytesCopiedEarly / static_cast<int64_t>(type.dtype.size());
  }

  void copy_next_value(ProgramInput& input, bool may_overwrite) {
    const size_t sink = program_.sink_of(*input.state);
    ValueId& next = next_of(input);
    // This pass may have been here before.
    const Node* const producer = producers_[next] ? &program_.nodes[*producers_[next]] : nullptr;
    const auto* const copy = producer ? as<CopyOp>(producer->op) : nullptr;
    const CompNode home = program_.values[input.value].comp_node;
    const bool has_copy = copy && copy->param().inserted && producer->comp_node == home &&
                          readers_[next].size() == 1 && may_be_fused_away(program_.values[next]) &&
                          !program_.is_late(*producer) &&
                          (program_.writes_any_strides(*producer) ||
                           Region::within(type_of(next), input.state->capacity).is_contiguous());
    const ValueId source = viewed_by(has_copy ? producer->inputs[0] : next);
    // Steps that copied from one state to another could wait for each other.
    const bool may_copy_early = may_overwrite && !holders_.contains(source) && is_large(type_of(next));
    // Nothing comes after the run for a shared tensor, whose owner may read it through its queue.
    if (input.source->param().on_device || may_copy_early) {
      if (!has_copy) next = add_copy(next, sink, home);
      program_.nodes[sink].comp_node = home;
      add_version(input, {next, Sharing::kOwn});
    } else if (!has_copy && type_of(source).constant) {
      // A weight that streams is gone by the end of the run.
      next = add_copy(next, sink, program_.values[next].comp_node);
    }
  }

  /// Whether the node cannot read this input where it lies, in the memory of `holder`.
  bool needs_copy(const Node& node, size_t input, const ProgramInput& holder) const {
    const ValueId id = node.inputs[input];
    if (const SinkOp* const sink = as_sink(node, SinkOp::Kind::kState))
      return sink->index() != holder.state->index || input > 0 ||
             id != (holder.state->versions.empty() ? holder.value : holder.state->versions.back().value);
    if (as_sink(node, SinkOp::Kind::kCallerBuffer) || node.op->traits().retains_arguments) return true;
    const bool takes_strides =
        node.op->input_use(input) == InputUse::kDeviceValue && program_.reads_any_strides(node, input);
    return !takes_strides && !Region::within(type_of(id), holder.state->capacity).is_contiguous();
  }

  void copy_for_demanding_readers() {
    std::map<ValueId, ValueId> copies;
    std::vector<Node> nodes;
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      Node& node = program_.nodes[index];
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const ValueId id = node.inputs[i];
        const auto holder = holders_.find(id);
        if (holder == holders_.end() || !program_.needs(node, i) || !needs_copy(node, i, *holder->second))
          continue;
        // A caller's buffer holds one output.
        if (!copies.contains(id) || node.outputs.empty())
          copies[id] = add_copy(id, index, program_.values[id].comp_node);
        node.inputs[i] = copies[id];
      }
      if (const auto added = before_.find(index); added != before_.end())
        std::ranges::move(added->second, std::back_inserter(nodes));
      nodes.push_back(std::move(node));
    }
    program_.nodes = std::move(nodes);
  }

  // A callback has no output to wait for, but it comes straight after the producer of what it reads.
  void order_writers() {
    producers_ = program_.producers();
    readers_ = program_.readers();
    for (const ProgramInput* input : states_) {
      for_each_overwrite(input->value, input->state->versions, [&](ValueId result, std::vector<ValueId> old) {
        Node& writer = program_.nodes[*producers_[result]];
        for (const ValueId id : with_views(program_, readers_, std::move(old))) {
          for (const size_t index : readers_[id]) {
            const Node& reader = program_.nodes[index];
            if (&reader != &writer && !reader.outputs.empty()) writer.after.push_back(reader.outputs[0]);
          }
        }
      });
    }
  }

  Program program_;
  std::vector<ProgramInput*> states_;
  /// By value, the state in whose memory it lies.
  std::map<ValueId, const ProgramInput*> holders_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<std::vector<size_t>> readers_;
  /// By node, the copies that go in front of it.
  std::map<size_t, std::vector<Node>> before_;
};

}  // namespace

Program place_state(Program program, bool may_overwrite) {
  if (std::ranges::none_of(program.inputs, [](const ProgramInput& input) { return input.state.has_value(); }))
    return program;
  return StatePlacer(std::move(program)).run(may_overwrite);
}

}  // namespace inlay::plan

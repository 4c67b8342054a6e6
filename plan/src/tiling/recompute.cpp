#include "recompute.h"

#include <algorithm>
#include <map>
#include <set>

namespace inlay::plan {
namespace {

constexpr size_t kMostTensors = 3;
constexpr size_t kMostRepeatedSteps = 12;
/// Each longer chain of steps that is tried starts from at most this share of the bytes that the last did.
constexpr double kLeastGain = 0.8;

struct Repeat {
  ValueId value = 0;
  /// The first of the readers that get the copy.
  size_t late_reader = 0;
  std::set<size_t> steps;
};

bool may_run_twice(const Sketch& sketch, ValueId id) {
  const Sketch::Tensor& tensor = sketch.tensors[id];
  if (tensor.maker == Sketch::kNone || tensor.bytes == 0) return false;
  const Node& node = sketch.program.nodes[tensor.maker];
  return node.kernel && node.op->traits().pure && !node.op->traits().retains_arguments &&
         node.outputs.size() == 1 && may_be_fused_away(sketch.program.values[id]);
}

/// The reader after the longest pause.
size_t find_late_reader(const std::vector<size_t>& readers) {
  size_t best = 1;
  for (size_t i = 2; i < readers.size(); ++i) {
    if (readers[i] - readers[i - 1] > readers[best] - readers[best - 1]) best = i;
  }
  return readers[best];
}

// Goes back from the tensor, always through the largest of those that would have to be kept in its place.
void add_repeats(const Sketch& sketch, ValueId value, std::vector<Repeat>& repeats) {
  Repeat repeat{value, find_late_reader(sketch.tensors[value].readers)};
  const auto kept_bytes = [&](ValueId id) {
    const Sketch::Tensor& root = sketch.tensors[sketch.tensors[id].root];
    return root.last_use >= repeat.late_reader ? 0 : root.arena_bytes;
  };
  size_t last_bytes = sketch.tensors[value].arena_bytes;
  std::set<ValueId> sources;
  for (ValueId next = value; may_run_twice(sketch, next) && repeat.steps.size() < kMostRepeatedSteps;) {
    const size_t step = sketch.tensors[next].maker;
    repeat.steps.insert(step);
    sources.erase(next);
    for (const ValueId id : sketch.steps[step].reads) {
      if (kept_bytes(id) > 0 && !repeat.steps.contains(sketch.tensors[id].maker)) sources.insert(id);
    }
    size_t bytes = 0;
    for (const ValueId id : sources) bytes += kept_bytes(id);
    if (static_cast<double>(bytes) <= kLeastGain * static_cast<double>(last_bytes)) {
      repeats.push_back(repeat);
      last_bytes = bytes;
    }
    if (sources.empty()) return;
    next = std::ranges::max(sources, {}, kept_bytes);
  }
}

Sketch with_repeat(const Sketch& sketch, const Repeat& repeat) {
  Sketch changed = sketch;
  std::map<ValueId, ValueId> copies;
  const auto redirect = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (const auto copy = copies.find(id); copy != copies.end()) id = copy->second;
    }
  };
  std::vector<Node> nodes;
  std::vector<Sketch::Step> steps;
  for (const size_t index : repeat.steps) {
    Node& node = nodes.emplace_back(sketch.program.nodes[index]);
    const ValueId original = node.outputs[0];
    Value& value = changed.program.values.emplace_back(sketch.program.values[original]);
    value.name += ":again";
    value.origin = nullptr;
    node.name += ":again";
    changed.tensors.push_back(sketch.tensors[original]);
    copies[original] = changed.tensors.size() - 1;
    redirect(node.inputs);
    redirect(node.outputs);
    redirect(steps.emplace_back(sketch.steps[index]).reads);
    changed.recomputed += sketch.steps[index].is_view ? 0 : 1;
  }
  copies = {{repeat.value, copies[repeat.value]}};
  for (size_t index = repeat.late_reader; index < sketch.steps.size(); ++index) {
    redirect(changed.program.nodes[index].inputs);
    redirect(changed.steps[index].reads);
  }
  const auto place = static_cast<ptrdiff_t>(repeat.late_reader);
  changed.program.nodes.insert(changed.program.nodes.begin() + place, nodes.begin(), nodes.end());
  changed.steps.insert(changed.steps.begin() + place, steps.begin(), steps.end());
  changed.update();
  return changed;
}

}  // namespace

std::vector<Sketch> find_recomputations(const Sketch& sketch, size_t first, size_t end) {
  std::vector<ValueId> values;
  for (ValueId id = 0; id < sketch.tensors.size(); ++id) {
    const Sketch::Tensor& tensor = sketch.tensors[id];
    if (tensor.arena_bytes == 0 || tensor.is_kept || tensor.readers.size() < 2 || !may_run_twice(sketch, id))
      continue;
    const size_t late = find_late_reader(tensor.readers);
    const auto is_sink = [&](size_t reader) {
      return as<SinkOp>(sketch.program.nodes[reader].op) != nullptr;
    };
    if (tensor.maker < end && late >= first && late > tensor.readers.front() &&
        std::ranges::none_of(tensor.readers, is_sink))
      values.push_back(id);
  }
  // Large tensors that wait long come first.
  std::ranges::stable_sort(values, std::greater(), [&](ValueId id) {
    const Sketch::Tensor& tensor = sketch.tensors[id];
    return std::pair(tensor.arena_bytes, tensor.last_use - tensor.maker);
  });
  std::vector<Repeat> repeats;
  for (size_t index = 0; index < values.size() && repeats.size() < kMostTensors; ++index)
    add_repeats(sketch, values[index], repeats);
  std::vector<Sketch> sketches;
  for (const Repeat& repeat : repeats) sketches.push_back(with_repeat(sketch, repeat));
  return sketches;
}

}  // namespace inlay::plan

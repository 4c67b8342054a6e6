#include "inlay/mem/timeline.h"

#include <algorithm>

namespace inlay::mem {

Timeline::Timeline(const Program& program) : waits_(program.nodes.size()) {
  // For each other queue, the last of its steps that is known to have finished.
  using Clock = std::map<CompNode, size_t>;
  std::map<CompNode, Clock> clock_of_queue;
  std::vector<Clock> clock_of_step(program.nodes.size());
  const std::vector<std::optional<size_t>> producers = program.producers();

  for (size_t step = 0; step < program.nodes.size(); ++step) {
    const CompNode queue = program.nodes[step].comp_node;
    queue_of_step_.push_back(queue);
    Clock& clock = clock_of_queue[queue];
    const auto learn = [&](CompNode other, size_t finished) {
      const auto known = clock.find(other);
      if (other == queue || (known != clock.end() && known->second >= finished)) return false;
      clock[other] = finished;
      knowledge_[{queue, other}].push_back({finished, step});
      return true;
    };
    std::vector<ValueId> awaited = program.needed_inputs(program.nodes[step]);
    awaited.insert(awaited.end(), program.nodes[step].after.begin(), program.nodes[step].after.end());
    for (const ValueId input : awaited) {
      const std::optional<size_t> producer = producers[input];
      if (!producer || !learn(queue_of_step_[*producer], *producer)) continue;
      waits_[step].push_back(*producer);
      for (const auto& [other, finished] : clock_of_step[*producer]) learn(other, finished);
    }
    clock_of_step[step] = clock;
  }
}

size_t Timeline::first_position_after(size_t step, CompNode queue) const {
  if (queue_of_step_[step] == queue) return step + 1;
  const auto entry = knowledge_.find({queue, queue_of_step_[step]});
  if (entry == knowledge_.end()) return queue_of_step_.size();
  const auto learned = std::ranges::lower_bound(entry->second, step, {}, &Knowledge::finished);
  return learned == entry->second.end() ? queue_of_step_.size() : learned->position;
}

}  // namespace inlay::mem

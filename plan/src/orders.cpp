#include "orders.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <tuple>
#include <utility>

#include "inlay/mem/forwarding.h"
#include "order_search.h"
#include "passes.h"

namespace inlay::plan {
namespace {

template <class T>
void remove_repeats(std::vector<T>& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

/// For each node, those that must come before it, without repeats.
std::vector<std::vector<size_t>> predecessors_of(const Program& program) {
  const std::vector<std::optional<size_t>> producers = program.producers();
  std::vector<std::vector<size_t>> predecessors(program.nodes.size());
  // Different priorities are the user's own way to order side effects.
  std::map<int, size_t> last_side_effect;
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    const Node& node = program.nodes[index];
    for (const ValueId input : program.needed_inputs(node)) {
      if (producers[input]) predecessors[index].push_back(*producers[input]);
    }
    if (!node.op->traits().pure && as<CustomOperator>(node.op)) {
      const auto [last, is_first] = last_side_effect.try_emplace(node.priority, index);
      if (!is_first) predecessors[index].push_back(std::exchange(last->second, index));
    }
    remove_repeats(predecessors[index]);
  }
  return predecessors;
}

/// Among ready operators of one priority, the least `rank` goes first. It is asked as they become ready.
NodeOrder order_by(const Program& program,
                   const std::function<int64_t(size_t node, int64_t operators_done)>& rank) {
  std::vector<std::vector<size_t>> successors(program.nodes.size());
  std::vector<size_t> missing;
  for (const std::vector<size_t>& earlier : predecessors_of(program)) {
    for (const size_t predecessor : earlier) successors[predecessor].push_back(missing.size());
    missing.push_back(earlier.size());
  }
  using Key = std::tuple<int, int, int64_t, size_t>;
  std::priority_queue<Key, std::vector<Key>, std::greater<>> ready;
  int64_t operators_done = 0;
  const auto make_ready = [&](size_t index) {
    const Node& node = program.nodes[index];
    if (is_operator(node)) {
      ready.emplace(2, node.priority, rank(index, operators_done), index);
    } else {
      ready.emplace(as<Source>(node.op) ? 0 : 1, 0, 0, index);
    }
  };
  for (size_t index = 0; index < missing.size(); ++index) {
    if (missing[index] == 0) make_ready(index);
  }
  NodeOrder order;
  while (!ready.empty()) {
    const size_t next = order.emplace_back(std::get<3>(ready.top()));
    ready.pop();
    if (is_operator(program.nodes[next])) ++operators_done;
    for (const size_t successor : successors[next]) {
      if (--missing[successor] == 0) make_ready(successor);
    }
  }
  return order;
}

std::vector<uint32_t> chunks_touched(const Program& program, const mem::StorageMap& storage,
                                     const Node& node) {
  if (storage.bindings[node.outputs[0]].kind == mem::Binding::Kind::kView) return {};
  std::vector<ValueId> values = program.needed_inputs(node);
  values.insert(values.end(), node.outputs.begin(), node.outputs.end());
  std::vector<uint32_t> chunks;
  for (const ValueId id : values) {
    if (storage.chunk_of(id).storage == mem::StorageClass::kStatic)
      chunks.push_back(static_cast<uint32_t>(storage.bindings[id].chunk));
  }
  remove_repeats(chunks);
  return chunks;
}

// Inputs and callbacks are left out: they take no bytes, and go as soon as they can.
OrderProblem state_problem(const Program& program, const mem::StorageMap& storage, const NodeOrder& operators,
                           const GraphOptions& options) {
  OrderProblem problem{.blocks = std::vector<OrderProblem::Block>(storage.chunks.size())};
  for (size_t id = 0; id < storage.chunks.size(); ++id) {
    problem.blocks[id].size = static_cast<int64_t>(footprint(storage.chunks[id], options));
  }
  for (const mem::Binding& binding : storage.bindings) {
    if (binding.kept) problem.blocks[binding.chunk].kept = true;
  }
  const std::vector<std::vector<size_t>> predecessors = predecessors_of(program);
  std::vector<std::optional<uint32_t>> task_of(program.nodes.size());
  for (const size_t index : operators) {
    const Node& node = program.nodes[index];
    const uint32_t id = *(task_of[index] = static_cast<uint32_t>(problem.tasks.size()));
    OrderProblem::Task task{.blocks = chunks_touched(program, storage, node), .priority = node.priority};
    if (const std::optional<mem::Chunk> scratch = scratch_of(node, options)) {
      task.scratch = static_cast<int64_t>(footprint(*scratch, options));
    }
    for (const size_t earlier : predecessors[index]) {
      if (task_of[earlier]) task.predecessors.push_back(*task_of[earlier]);
    }
    for (const uint32_t block : task.blocks) problem.blocks[block].users.push_back(id);
    if (runs_in_place(options)) {
      for (const auto& [output, input] : mem::possible_overwrites(program, storage, node)) {
        // Writing over a part of a larger chunk keeps all of that alive, which saves nothing for certain.
        if (problem.blocks[output].size != problem.blocks[input].size) continue;
        task.overwrites.push_back({static_cast<uint32_t>(output), static_cast<uint32_t>(input)});
      }
    }
    problem.tasks.push_back(std::move(task));
  }
  return problem;
}

}  // namespace

NodeOrder insertion_order(const Program& program) {
  return order_by(program, [](size_t, int64_t) { return 0; });
}

NodeOrder depth_first_order(const Program& program) {
  return order_by(program, [](size_t, int64_t operators_done) { return -operators_done; });
}

NodeOrder searched_order(const Program& program, const mem::StorageMap& storage, const NodeOrder& start,
                         const GraphOptions& options) {
  NodeOrder operators = start;
  std::erase_if(operators, [&](size_t index) { return !is_operator(program.nodes[index]); });
  const OrderProblem problem = state_problem(program, storage, operators, options);
  std::vector<int64_t> position(program.nodes.size());
  int64_t next = 0;
  for (const uint32_t task : search_order(problem, options.seq_opt.order_effort))
    position[operators[task]] = next++;
  return order_by(program, [&](size_t node, int64_t) { return position[node]; });
}

}  // namespace inlay::plan

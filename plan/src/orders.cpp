#include "orders.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <tuple>
#include <utility>

#include "inlay/mem/live_model.h"
#include "order_search.h"
#include "passes.h"
#include "size_rules.h"

namespace inlay::plan {
namespace {

template <class T>
void remove_repeats(std::vector<T>& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

/// Among ready operators of one priority, the least `rank` goes first. An operator is ranked once, when it
/// becomes ready.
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

}  // namespace

std::vector<std::vector<size_t>> predecessors_of(const Program& program) {
  const std::vector<std::optional<size_t>> producers = program.producers();
  std::vector<std::vector<size_t>> predecessors(program.nodes.size());
  // Side effects keep their order only within one priority: across priorities the user has chosen the order.
  std::map<int, size_t> last_side_effect;
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    const Node& node = program.nodes[index];
    for (const ValueId input : program.needed_inputs(node)) {
      if (producers[input]) predecessors[index].push_back(*producers[input]);
    }
    for (const ValueId id : node.after) predecessors[index].push_back(producers[id].value());
    if (!node.op->traits().pure && as<CustomOperator>(node.op)) {
      const auto [last, is_first] = last_side_effect.try_emplace(node.priority, index);
      if (!is_first) predecessors[index].push_back(std::exchange(last->second, index));
    }
    remove_repeats(predecessors[index]);
  }
  return predecessors;
}

NodeOrder insertion_order(const Program& program) {
  return order_by(program, [](size_t, int64_t) { return 0; });
}

NodeOrder depth_first_order(const Program& program) {
  return order_by(program, [](size_t, int64_t operators_done) { return -operators_done; });
}

OrderProblem make_order_problem(const Program& program, const mem::StorageMap& storage,
                                const NodeOrder& operators, const GraphOptions& options) {
  mem::LiveModel model = mem::model_live_bytes(program, storage, size_rules(options));
  if (runs_in_place(options)) mem::add_possible_overwrites(model, program, storage);
  OrderProblem problem = index_live_model(model, operators);
  const std::vector<std::vector<size_t>> predecessors = predecessors_of(program);
  std::vector<std::optional<uint32_t>> task_of(program.nodes.size());
  for (uint32_t id = 0; id < operators.size(); ++id) {
    const size_t node = operators[id];
    task_of[node] = id;
    problem.tasks[id].priority = program.nodes[node].priority;
    for (const size_t earlier : predecessors[node]) {
      if (task_of[earlier]) problem.tasks[id].predecessors.push_back(*task_of[earlier]);
    }
  }
  return problem;
}

NodeOrder searched_order(const Program& program, const mem::StorageMap& storage, const NodeOrder& start,
                         const GraphOptions& options, size_t most_bytes) {
  // Inputs and callbacks are no tasks: they take no bytes, and run as soon as they can.
  NodeOrder operators = start;
  std::erase_if(operators, [&](size_t index) { return !is_operator(program.nodes[index]); });
  const OrderProblem problem = make_order_problem(program, storage, operators, options);
  std::vector<int64_t> position(program.nodes.size());
  int64_t next = 0;
  for (const uint32_t task : search_order(problem, options.seq_opt.order_effort, most_bytes))
    position[operators[task]] = next++;
  return order_by(program, [&](size_t node, int64_t) { return position[node]; });
}

}  // namespace inlay::plan

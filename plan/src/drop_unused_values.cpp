#include <algorithm>

#include "passes.h"

namespace inlay::plan {
namespace {

/// Fewer take too little memory to be worth ids that differ from pass to pass.
constexpr size_t kLeastUnusedValues = 512;

template <class Visit>
void for_each_id(Program& program, const Visit& visit) {
  for (ProgramInput& input : program.inputs) visit(input.value);
  for (Node& node : program.nodes) {
    std::ranges::for_each(node.inputs, visit);
    std::ranges::for_each(node.outputs, visit);
  }
}

}  // namespace

Program drop_unused_values(Program program) {
  std::vector<bool> is_used(program.values.size());
  for_each_id(program, [&](ValueId id) { is_used[id] = true; });
  const auto unused = static_cast<size_t>(std::ranges::count(is_used, false));
  if (unused < kLeastUnusedValues) return program;
  std::vector<Value> values;
  values.reserve(is_used.size() - unused);
  std::vector<ValueId> new_ids(is_used.size());
  for (ValueId id = 0; id < is_used.size(); ++id) {
    new_ids[id] = values.size();
    if (is_used[id]) values.push_back(std::move(program.values[id]));
  }
  for_each_id(program, [&](ValueId& id) { id = new_ids[id]; });
  program.values = std::move(values);
  program.nodes.shrink_to_fit();
  return program;
}

}  // namespace inlay::plan

#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "inlay/core/program.h"

namespace inlay::plan {

/// Finds the nodes that can update the states of one program in place, a state at a time.
class VersionFinder {
 public:
  using Versions = std::vector<ProgramState::Version>;

  explicit VersionFinder(const Program& program);

  /// The values from the input, without it, to the state's next value, if all can lie in the state's memory.
  /// Later calls take the order into account that these need.
  std::optional<Versions> find(const ProgramInput& input, bool may_overwrite);

 private:
  /// A version, and the operand of its producer whose bytes it takes.
  struct Link {
    ProgramState::Version version;
    ValueId source = 0;
  };

  std::vector<Link> links_to(ValueId id, const ProgramInput& input) const;
  std::optional<Versions> shortest_chain(const ProgramInput& input, ValueId next) const;
  bool reads_only_its_target(const Node& writer, ValueId result, const std::vector<ValueId>& old) const;
  bool leads_to_any(size_t start, const std::vector<size_t>& targets) const;
  bool only_extends(const Versions& versions) const;
  bool order_writers(const ProgramInput& input, const Versions& versions);

  const Program& program_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<std::vector<size_t>> readers_;
  /// By node, those that must come after it.
  std::vector<std::vector<size_t>> successors_;
  /// By value: whether a state's memory holds it.
  std::vector<bool> is_taken_;
};

/// The values, then all that view them. `readers` is `Program::readers`.
std::vector<ValueId> with_views(const Program& program, const std::vector<std::vector<size_t>>& readers,
                                std::vector<ValueId> values);

/// Calls `visit(version, old)` for each version that destroys the values `old` in the state's memory.
template <class Visit>
void for_each_overwrite(ValueId input, std::span<const ProgramState::Version> versions, const Visit& visit) {
  std::vector<ValueId> present{input};
  for (const auto& [value, sharing] : versions) {
    if (sharing == Sharing::kOverwrite || sharing == Sharing::kOwn) visit(value, std::exchange(present, {}));
    // A view is found among those of the values before it.
    if (sharing != Sharing::kView) present.push_back(value);
  }
}

}  // namespace inlay::plan

#include "common/dim_names.h"

#include <algorithm>
#include <set>

#include "common/spelling.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::cli {

std::vector<std::string> dim_names(std::span<const Session::Port> inputs) {
  std::set<std::string> names;
  for (const Session::Port& input : inputs) {
    for (const Dim& extent : input.shape) collect_symbols(extent, names);
  }
  return {names.begin(), names.end()};
}

void check_dim_names(std::string_view flag, const DimSettings& settings,
                     const std::vector<std::string>& known) {
  for (const auto& [name, value] : settings) {
    if (known.empty()) fail("{} {}: the model's inputs have fixed shapes", flag, name);
    if (std::ranges::binary_search(known, name)) continue;
    if (name.find('=') != std::string::npos)
      fail("{0} {1}={2}: give each dim a {0} of its own", flag, name, value);
    fail("{}: the model has no dim '{}'; {}", flag, name, suggest(name, known, "it has"));
  }
}

}  // namespace inlay::cli

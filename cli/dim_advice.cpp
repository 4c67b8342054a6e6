#include "dim_advice.h"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "inlay/core/dim_analysis.h"

namespace inlay::cli {
namespace {

/// The whole stride of most networks for images.
constexpr int64_t kUsualMultiple = 32;

/// Adds rules that leave each bound reachable. Returns their flags.
std::string add_rules(GraphOptions& options, std::span<const Session::Port> inputs) {
  // A first axis is a batch as a rule, which nothing divides.
  std::set<std::string> inner;
  for (const Session::Port& input : inputs) {
    for (size_t axis = 1; axis < input.shape.size(); ++axis) collect_symbols(input.shape[axis], inner);
  }
  std::string flags;
  for (const auto& [name, most] : options.max_dims) {
    const int64_t multiple = std::gcd(most, kUsualMultiple);
    if (most > 0 && multiple > 1 && inner.contains(name) &&
        options.dim_multiples.emplace(name, multiple).second)
      flags += fmt::format(" --multiple {}={}", name, multiple);
    if (most > 0 && options.min_dims.emplace(name, 1).second) flags += fmt::format(" --min {}=1", name);
  }
  return flags;
}

}  // namespace

NotEnoughMemory with_advice_on_dims(const NotEnoughMemory& refusal, const LoadedModel& loaded,
                                    GraphOptions options) {
  // A state starts empty and grows by any number of positions, which these rules would forbid.
  if (!options.state.empty()) return refusal;
  const std::string flags = add_rules(options, loaded.inputs);
  if (flags.empty()) return refusal;
  options.after_pass = nullptr;
  options.sweep = false;
  std::string outcome = "would fit";
  try {
    loaded.graph->options() = std::move(options);
    loaded.graph->compile_session(loaded.model.inputs, loaded.model.outputs).arena_bytes();
  } catch (const NotEnoughMemory& second) {
    if (second.needed_bytes() >= refusal.needed_bytes() - refusal.needed_bytes() / 20) return refusal;
    outcome = fmt::format("would need {}", second.needed_bytes());
  } catch (const Error&) {
    return refusal;  // Not every size suits a model.
  }
  return {fmt::format("{}. If the inputs allow{}, a plan {}", refusal.what(), flags, outcome),
          refusal.needed_bytes()};
}

}  // namespace inlay::cli

#include "techniques.h"

#include <algorithm>

#include "common/spelling.h"
#include "inlay/core/fail.h"

namespace inlay::cli {
namespace {

struct Technique {
  std::string_view name;
  void (*disable)(GraphOptions&);
};

constexpr Technique kTechniques[] = {
    {"search", [](GraphOptions& options) { options.seq_opt.order_effort = 0; }},
    {"views", [](GraphOptions& options) { options.seq_opt.enable_mem_plan_opt = false; }},
    {"inplace", [](GraphOptions& options) { options.seq_opt.enable_inplace = false; }},
    {"concat", [](GraphOptions& options) { options.seq_opt.enable_concat_in_place = false; }},
    {"fusion", [](GraphOptions& options) { options.enable_fusion = false; }},
    {"attention", [](GraphOptions& options) { options.fusion.attention = false; }},
    {"prologues", [](GraphOptions& options) { options.fusion.prologues = false; }},
    {"padding", [](GraphOptions& options) { options.fusion.padding = false; }},
    {"hidden", [](GraphOptions& options) { options.fusion.hidden_layers = false; }},
    {"winograd", [](GraphOptions& options) { options.enable_winograd = false; }},
};

}  // namespace

std::vector<std::string> technique_names() {
  std::vector<std::string> names;
  for (const Technique& technique : kTechniques) names.emplace_back(technique.name);
  return names;
}

void disable_technique(const std::string& name, GraphOptions& options) {
  const auto* const technique = std::ranges::find(kTechniques, name, &Technique::name);
  if (technique == std::end(kTechniques)) {
    fail("there is no technique '{}'; {}", name, suggest(name, technique_names(), "there are"));
  }
  technique->disable(options);
}

}  // namespace inlay::cli

#include "common/saved_plan.h"

#include "common/dim_names.h"
#include "common/progress.h"
#include "inlay/core/fail.h"
#include "inlay/exec/dim_rule.h"

namespace inlay::cli {
namespace {

/// The flag of `inlay compile` that rules out this value of a bounded dim.
std::string broken_flag(const Session& session, const std::string& name, int64_t value) {
  if (const int64_t most = session.max_dims().at(name); value > most)
    return fmt::format("--max {}={}", name, most);
  const auto least = session.min_dims().find(name);
  if (least != session.min_dims().end() && value < least->second)
    return fmt::format("--min {}={}", name, least->second);
  return fmt::format("--multiple {}={}", name, session.dim_multiples().at(name));
}

}  // namespace

bool is_meant_as_saved_plan(const std::string& path) {
  return path.ends_with(".inlay") || Session::is_saved_plan(path);
}

Session load_saved_plan(const SessionSettings& settings, size_t reserved_bytes, bool check_weights) {
  const Progress progress(check_weights ? "checking the weights" : "loading the plan");
  return Session::load(settings.model, {.threads = settings.threads,
                                        .flush_denormals = settings.flush_denormals,
                                        .check_weights = check_weights,
                                        .memory_limit = settings.memory,
                                        .reserved_bytes = reserved_bytes,
                                        .device_memory_limit = settings.device_memory});
}

void refuse_for_saved_plan(const std::string& flag, const std::string& path) {
  fail("{} needs the ONNX file: {} is a saved plan, which is not planned again", flag, path);
}

void check_made_up_dims(const Session& session, const SessionSettings& settings, bool has_own_inputs) {
  DimSettings dims = session.fixed_dims();
  dims.insert(session.max_dims().begin(), session.max_dims().end());
  std::vector<std::string> known;
  for (const auto& [name, value] : dims) known.push_back(name);
  check_dim_names("--dim", settings.dims, known);
  for (const auto& [name, value] : settings.dims) {
    if (session.fixed_dims().contains(name)) {
      if (const int64_t planned = dims.at(name); value != planned)
        fail("--dim {0}={1}: {2} was compiled with --dim {0}={3}", name, value, settings.model, planned);
      continue;
    }
    if (!exec::DimRule(name, session).allows(value)) {
      fail("--dim {}={}: {} was compiled with {}", name, value, settings.model,
           broken_flag(session, name, value));
    }
    if (has_own_inputs) fail("--dim {}={}: with a saved plan, --dim only sizes made-up inputs", name, value);
  }
}

}  // namespace inlay::cli

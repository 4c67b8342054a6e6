#include "common/run_result.h"

#include <fmt/format.h>

#include "common/output.h"
#include "inlay/report/wording.h"

namespace inlay::cli {
namespace {

using report::count_of;
using report::printable;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json to_json(const OutputResult& output) {
  Json object = {{"name", output.name}, {"dtype", output.layout.dtype.name()}, {"shape", Json::array()}};
  for (const size_t extent : output.layout.extents()) object["shape"].push_back(extent);
  if (const auto& comparison = output.comparison) {
    object["matches"] = comparison->matches;
    object["largest_difference"] = comparison->largest_difference;
    if (!comparison->matches) object["mismatch"] = comparison->mismatch;
  }
  return object;
}

Json to_json(const SetResult& set) {
  Json object = {{"source", set.source},
                 {"arena_bytes", set.arena_bytes},
                 {"process_bytes", or_null(set.process_bytes)},
                 {"ms", set.ms},
                 {"matches", or_null(set.matches())}};
  Json& outputs = object["outputs"] = Json::array();
  for (const OutputResult& output : set.outputs) outputs.push_back(to_json(output));
  return object;
}

Json to_json(const RunResult& result) {
  Json object = result.plan;
  // The size of the process is that of its largest plan.
  std::optional<size_t> most = 0;
  for (const SetResult& set : result.sets)
    most = most && set.process_bytes ? std::max(most, set.process_bytes) : std::nullopt;
  object["process_bytes"] = or_null(most);
  object["plans"] = result.plans;
  object["median_ms"] = or_null(result.median_ms);
  object["matches"] = or_null(result.matches());
  for (const SetResult& set : result.sets) object["sets"].push_back(to_json(set));
  return object;
}

std::string verdict(const std::optional<onnx::Comparison>& comparison) {
  if (!comparison) return "";
  if (!comparison->matches) return " DIFFERS";
  return fmt::format(" matches, off by {:.2g} at most", comparison->largest_difference);
}

std::string to_text(const RunResult& result) {
  std::string text = result.plan_text + '\n';
  for (size_t i = 0; i < result.sets.size(); ++i) {
    const SetResult& set = result.sets[i];
    text += fmt::format("Set {} ({}), arena {}:\n", i, printable(set.source),
                        report::rounded_bytes(set.arena_bytes));
    for (const OutputResult& output : set.outputs) {
      text += fmt::format("  {}: {} {}{}\n", printable(output.name), output.layout.dtype.name(),
                          output.layout.to_string(), verdict(output.comparison));
    }
  }
  text += fmt::format("Ran {} with {}.", count_of(result.sets.size(), "set"), count_of(result.plans, "plan"));
  if (result.median_ms) {
    text += fmt::format(" Set 0 takes {:.3f} ms, the median of {}.", *result.median_ms,
                        count_of(result.timed_runs, "run"));
  }
  return text + '\n';
}

}  // namespace

std::optional<bool> SetResult::matches() const {
  std::optional<bool> all;
  for (const OutputResult& output : outputs) {
    if (output.comparison) all = all.value_or(true) && output.comparison->matches;
  }
  return all;
}

std::optional<bool> RunResult::matches() const {
  std::optional<bool> all;
  for (const SetResult& set : sets) {
    if (const std::optional<bool> one = set.matches()) all = all.value_or(true) && *one;
  }
  return all;
}

void print_result(const RunResult& result, bool json) {
  if (json) {
    print_json(to_json(result));
  } else {
    fmt::print("{}", to_text(result));
  }
  for (const SetResult& set : result.sets) {
    for (const OutputResult& output : set.outputs) {
      if (!output.comparison || output.comparison->matches) continue;
      print_error(fmt::format("{}: the output '{}' differs: {}", set.source, output.name,
                              output.comparison->mismatch));
    }
  }
}

}  // namespace inlay::cli

// Writes the data that page/model.js reads.
#include "inlay/report/page.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "inlay/core/fail.h"
#include "inlay/report/json.h"
#include "inlay/report/wording.h"
#include "process.h"
#include "trade_off.h"

namespace inlay::report {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;

void write_page(std::ostream& out, const Json& data) {
  // Without a "<", nothing in the data can end its element or start a comment.
  std::string inert;
  for (const char c : serialise(data)) c == '<' ? inert += "\\u003c" : inert += c;
  constexpr std::string_view kSlot = "{{data}}";
  const size_t slot = kPage.find(kSlot);
  out << kPage.substr(0, slot) << inert << kPage.substr(slot + kSlot.size());
}

Json figure(std::string_view label, const std::string& value, const std::string& note) {
  return {{"label", label}, {"value", value}, {"note", note}};
}

Json size_figure(std::string_view label, size_t bytes, const std::string& note = "") {
  return figure(label, rounded_bytes(bytes), note.empty() ? exact_bytes(bytes) : note);
}

Json bound_figure(size_t lower_bound, size_t bytes) {
  return size_figure("Lower bound", lower_bound,
                     bytes <= lower_bound ? "reached" : "missed by " + rounded_bytes(bytes - lower_bound));
}

Json figures_of(const PlanSummary& plan) {
  const double saving = static_cast<double>(plan.no_reuse_bytes) / static_cast<double>(plan.arena_bytes);
  Json figures = {size_figure(plan.arenas.size() > 1 ? "All arenas" : "Arena", plan.arena_bytes),
                  bound_figure(plan.lower_bound_bytes, plan.arena_bytes),
                  size_figure("Without reuse", plan.no_reuse_bytes,
                              plan.arena_bytes > 0 ? fmt::format("{:.1f} times as much", saving) : ""),
                  size_figure("Weights", plan.weight_bytes, "outside the arena"),
                  size_figure("Inputs and outputs", plan.io_bytes, "outside the arena")};
  if (plan.state_bytes > 0) figures.push_back(size_figure("State", plan.state_bytes, "at its capacity"));
  const PlanSummary::Process& process = plan.process;
  const std::string whole = process.device.valid() ? "All on " + process.device.to_string() : "Whole process";
  const std::optional<size_t> bytes = process.device.valid() ? process.device_bytes : process.bytes;
  figures.insert(figures.begin(),
                 bytes ? size_figure(whole, *bytes) : figure(whole, "no bound", "a tensor has none"));
  if (is_traded(plan.trade_off)) {
    figures.push_back(figure(
        "Estimated time", fmt::format("{:.2f}\u00d7", plan.trade_off.relative_time),
        fmt::format("{}, {} recomputed", count_of(plan.trade_off.loops, "loop"), plan.trade_off.recomputed)));
  }
  return figures;
}

std::string_view name_of(PlanSummary::Var::Kind kind) {
  using enum PlanSummary::Var::Kind;
  switch (kind) {
    case kOwn: break;
    case kView: return "view";
    case kInPlace: return "in_place";
    case kPart: return "part";
    case kScratch: return "scratch";
    case kRows: return "rows";
  }
  return "own";
}

Json tensor_object(const PlanSummary::Var& var) {
  Json tensor = {{"name", printable(var.name)},
                 {"type", printable(var.type_at_bounds.empty() ? var.type : var.type_at_bounds)},
                 {"step", var.step},
                 {"kind", name_of(var.kind)},
                 {"readers", var.readers}};
  if (!var.refusal.empty()) tensor["refusal"] = printable(var.refusal);
  return tensor;
}

Json arena_object(const PlanSummary::Arena& arena) {
  Json buffers = Json::array();
  for (const PlanSummary::Chunk& chunk : arena.chunks) {
    Json tensors = Json::array();
    for (const PlanSummary::Var& var : chunk.vars) tensors.push_back(tensor_object(var));
    buffers.push_back({chunk.first_step, chunk.end_step, chunk.offset, chunk.size, std::move(tensors)});
  }
  return {{"name", printable(arena.comp_node.to_string())},
          {"bytes", arena.bytes},
          {"lower_bound", arena.lower_bound_bytes},
          {"peak", arena.peak_step},
          {"buffers", std::move(buffers)}};
}

Json step_object(const PlanSummary::Step& step) {
  Json object = {{"op", printable(step.op)}, {"name", printable(step.name)}};
  for (const std::string& name : step.body) object["body"].push_back(printable(name));
  return object;
}

/// Times count from `origin`, as a page's numbers have only 53 bits and a trace's timestamps have more.
Json buffer_row(const mem::Buffer& buffer, int64_t offset, int64_t origin) {
  const auto since_origin = [&](int64_t time) {
    return static_cast<uint64_t>(time) - static_cast<uint64_t>(origin);
  };
  Json row = {since_origin(buffer.lower), since_origin(buffer.upper), offset, buffer.size,
              Json::array({{{"name", printable(buffer.id)}}})};
  Json gaps = Json::array();
  for (const mem::Gap& gap : buffer.gaps) {
    gaps.push_back({since_origin(gap.lower), since_origin(gap.upper), gap.window_begin, gap.window_end});
  }
  if (!gaps.empty()) row.push_back(std::move(gaps));
  return row;
}

/// 0 where that wastes little of the axis, whose ticks are then round numbers.
int64_t origin_of(std::span<const mem::Buffer> buffers) {
  if (buffers.empty()) return 0;
  const int64_t first = std::ranges::min_element(buffers, {}, &mem::Buffer::lower)->lower;
  const int64_t end = std::ranges::max_element(buffers, {}, &mem::Buffer::upper)->upper;
  return first >= 0 && first <= end / 10 ? 0 : first;
}

Json figures_of(std::span<const mem::Buffer> buffers, const mem::Placement& placement,
                std::optional<int64_t> capacity) {
  size_t total = 0;
  for (const mem::Buffer& buffer : buffers) total += buffer.size;
  Json figures = {size_figure("Height", placement.height),
                  bound_figure(placement.lower_bound, placement.height),
                  size_figure("Without reuse", total, count_of(buffers.size(), "buffer"))};
  if (capacity) {
    const int64_t spare = *capacity - placement.height;
    figures.push_back(
        size_figure("Capacity", *capacity,
                    spare < 0 ? "exceeded by " + rounded_bytes(-spare) : rounded_bytes(spare) + " to spare"));
  }
  const bool is_proved = placement.status == mem::PackStatus::kOptimal;
  const char* const meaning = is_proved          ? "no placement is lower"
                              : placement.fits() ? "a lower placement may exist"
                                                 : "this is the lowest placement found";
  figures.push_back(figure("Status", std::string(to_string(placement.status)), meaning));
  return figures;
}

}  // namespace

void write_html(std::ostream& out, const PlanSummary& plan, std::string_view title,
                std::span<const std::string> advice) {
  Json data = {{"title", printable(title)},
               {"figures", figures_of(plan)},
               {"steps", Json::array()},
               {"arenas", Json::array()}};
  for (const PlanSummary::Step& step : plan.steps) data["steps"].push_back(step_object(step));
  for (const PlanSummary::Arena& arena : plan.arenas) data["arenas"].push_back(arena_object(arena));
  for (const std::string& sentence : advice) data["advice"].push_back(printable(sentence));
  for (const PlanSummary::DynamicTensor& tensor : plan.dynamic_tensors) {
    data["dynamic"].emplace_back(tensor_object(tensor.var))["reason"] = printable(tensor.reason);
  }
  for (const PlanSummary::TradeOff& choice : plan.sweep) {
    data["sweep"].emplace_back(to_json_object(choice))["chosen"] = choice.arena_bytes == plan.arena_bytes;
  }
  data["streaming"] = describe_streaming(plan.process);
  // The rest is about the process.
  if (plan.process.device.valid()) return write_page(out, data);
  for (const auto& [label, bytes] : parts_of(plan))
    data["parts"].push_back({{"label", label}, {"bytes", bytes}});
  for (const PlanSummary::Process& choice : plan.memory_sweep)
    data["limits"].emplace_back(to_json_object(choice, plan))["chosen"] = choice.bytes == plan.process.bytes;
  write_page(out, data);
}

void write_html(std::ostream& out, std::span<const mem::Buffer> buffers, const mem::Placement& placement,
                std::string_view title, std::optional<int64_t> capacity) {
  if (placement.offsets.size() != buffers.size()) {
    fail("cannot draw {} buffers with {} offsets", buffers.size(), placement.offsets.size());
  }
  const int64_t origin = origin_of(buffers);
  Json rows = Json::array();
  for (size_t i = 0; i < buffers.size(); ++i)
    rows.push_back(buffer_row(buffers[i], placement.offsets[i], origin));
  Json arena = {{"bytes", placement.height}, {"lower_bound", placement.lower_bound}};
  if (capacity) arena["capacity"] = *capacity;
  arena["buffers"] = std::move(rows);
  Json data = {{"title", printable(title)},
               {"figures", figures_of(buffers, placement, capacity)},
               {"origin", std::to_string(origin)}};
  data["arenas"].push_back(std::move(arena));
  write_page(out, data);
}

}  // namespace inlay::report

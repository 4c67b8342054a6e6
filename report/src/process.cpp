#include "process.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "inlay/report/wording.h"

namespace inlay::report {

Json to_json_object(const PlanSummary::Process& process, const PlanSummary& plan) {
  Json object{{"process_bytes", process.bytes ? Json(*process.bytes) : Json()},
              {"arena_bytes", process.arena_bytes},
              {"resident_weight_bytes", process.resident_weight_bytes},
              {"streamed_weight_bytes", process.streamed_weight_bytes},
              {"looked_up_weight_bytes", process.looked_up_weight_bytes},
              {"window_bytes", process.window_bytes},
              {"dynamic_bytes", process.dynamic_bytes},
              {"state_bytes", plan.state_bytes},
              {"bookkeeping_bytes", process.bookkeeping_bytes},
              {"code_bytes", process.code_bytes},
              {"starting_bytes", process.starting_bytes},
              {"relative_time", process.relative_time}};
  if (process.device.valid()) {
    object["device"] = process.device.to_string();
    object["device_bytes"] = process.device_bytes ? Json(*process.device_bytes) : Json();
  }
  return object;
}

bool has_device(const PlanSummary& plan) {
  return !std::ranges::all_of(plan.arenas, &CompNode::is_host, &PlanSummary::Arena::comp_node);
}

std::vector<ProcessPart> parts_of(const PlanSummary& plan) {
  const PlanSummary::Process& process = plan.process;
  std::vector<ProcessPart> parts{{"resident weights", process.resident_weight_bytes},
                                 {"window for weights", process.window_bytes},
                                 {"state", plan.state_bytes},
                                 {"arena", process.arena_bytes},
                                 {"tensors outside the plan", process.dynamic_bytes},
                                 {"inputs and outputs", plan.io_bytes},
                                 {"bookkeeping", process.bookkeeping_bytes},
                                 {"code", process.code_bytes}};
  std::erase_if(parts, [](const ProcessPart& part) { return part.bytes == 0; });
  return parts;
}

std::string describe_streaming(const PlanSummary::Process& process) {
  std::string text;
  if (process.streamed_weight_bytes > 0) {
    text = fmt::format("{} of weights stream, at an estimated {:.2f} times the default plan's time",
                       rounded_bytes(process.streamed_weight_bytes), process.relative_time);
  }
  if (process.looked_up_weight_bytes > 0) {
    text += fmt::format("{}{} of tables are read by row", text.empty() ? "" : "; ",
                        rounded_bytes(process.looked_up_weight_bytes));
  }
  return text;
}

std::string memory_sweep_table(const PlanSummary& plan) {
  static constexpr std::string_view kRow = "{:>15}{:>14}{:>7}{:>13}{:>13}{:>13}{}\n";
  const bool is_device = plan.process.device.valid();
  const auto size_of = is_device ? &PlanSummary::Process::device_bytes : &PlanSummary::Process::bytes;
  std::string text = fmt::format("{} against estimated time:\n", is_device ? "Device memory" : "Process") +
                     fmt::format(kRow, is_device ? "device" : "process", "bytes", "time", "arena", "resident",
                                 "streamed", "");
  // The bytes are not grouped, so that they can be pasted as a limit.
  for (const PlanSummary::Process& choice : plan.memory_sweep) {
    const size_t bytes = (choice.*size_of).value_or(0);
    text += fmt::format(kRow, rounded_bytes(bytes), bytes, fmt::format("{:.2f}", choice.relative_time),
                        rounded_bytes(choice.arena_bytes), rounded_bytes(choice.resident_weight_bytes),
                        rounded_bytes(choice.streamed_weight_bytes),
                        choice.*size_of == plan.process.*size_of ? "  (this plan)" : "");
  }
  return text;
}

}  // namespace inlay::report

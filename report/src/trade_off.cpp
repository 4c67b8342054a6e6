#include "trade_off.h"

#include <fmt/format.h>

#include "inlay/report/wording.h"

namespace inlay::report {

bool is_traded(const PlanSummary::TradeOff& trade_off) {
  return trade_off.loops > 0 || trade_off.recomputed > 0;
}

std::string describe(const PlanSummary::TradeOff& trade_off) {
  std::string means = trade_off.loops > 0 ? count_of(trade_off.loops, "loop") : "";
  if (trade_off.recomputed > 0) {
    means += (means.empty() ? "" : " and ") + count_of(trade_off.recomputed, "recomputed operator");
  }
  return fmt::format("{}, at an estimated {:.2f} times the default plan's time", means,
                     trade_off.relative_time);
}

std::string sweep_table(const std::vector<PlanSummary::TradeOff>& sweep, size_t chosen_bytes) {
  static constexpr std::string_view kRow = "{:>15}{:>14}{:>7}{:>7}{:>12}{}\n";
  std::string text = "Arena against estimated time:\n" +
                     fmt::format(kRow, "arena", "bytes", "time", "loops", "recomputed", "");
  // The bytes are not grouped, so that they can be pasted as a budget.
  for (const PlanSummary::TradeOff& choice : sweep) {
    text += fmt::format(kRow, rounded_bytes(choice.arena_bytes), choice.arena_bytes,
                        fmt::format("{:.2f}", choice.relative_time), choice.loops, choice.recomputed,
                        choice.arena_bytes == chosen_bytes ? "  (this plan)" : "");
  }
  return text;
}

}  // namespace inlay::report

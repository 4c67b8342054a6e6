#pragma once

#include <string>
#include <vector>

#include "inlay/plan/summary.h"

namespace inlay::report {

/// Whether the plan spends any time to save memory.
bool is_traded(const PlanSummary::TradeOff& trade_off);

/// As in "2 loops and 1 recomputed operator, at an estimated 1.08 times the default plan's time".
std::string describe(const PlanSummary::TradeOff& trade_off);

/// A table with a row for each plan, which marks the one whose arena has `chosen_bytes`.
std::string sweep_table(const std::vector<PlanSummary::TradeOff>& sweep, size_t chosen_bytes);

}  // namespace inlay::report

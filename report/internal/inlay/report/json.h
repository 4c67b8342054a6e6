#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "inlay/plan/summary.h"

namespace inlay::report {

using Json = nlohmann::ordered_json;

/// What `to_json` prints, for those who add fields to it.
Json to_json_object(const PlanSummary& plan);
Json to_json_object(const PlanSummary::TradeOff& trade_off);

/// On one line and in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string serialise(const Json& value);

}  // namespace inlay::report

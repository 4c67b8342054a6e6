#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "inlay/mem/pack.h"
#include "inlay/plan/summary.h"

/// One HTML page that loads nothing else: each arena as a map of time against offset, with the curve of live
/// bytes, what is alive at the peak, and each tensor's details. Names may hold any bytes, and stay mere text.
namespace inlay::report {

/// `advice` is a list of sentences, shown as "What would help".
void write_html(std::ostream& out, const PlanSummary& plan, std::string_view title = "",
                std::span<const std::string> advice = {});

/// What `mem::pack` made of the buffers, also if that is over its `capacity`. Throws InvalidArgument unless
/// there is an offset for each.
void write_html(std::ostream& out, std::span<const mem::Buffer> buffers, const mem::Placement& placement,
                std::string_view title = "", std::optional<int64_t> capacity = std::nullopt);

}  // namespace inlay::report

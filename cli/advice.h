#pragma once

#include <string>
#include <vector>

#include "loaded_model.h"

namespace inlay::cli {

/// Sentences on what would make the model's plan smaller. Their figures are those of further plans, which may
/// take some seconds.
std::vector<std::string> advise(const LoadedModel& loaded, const PlanSummary& plan);

}  // namespace inlay::cli

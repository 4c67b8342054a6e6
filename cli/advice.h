#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loaded_model.h"

namespace inlay::cli {

/// Sentences on what would make the model's plan smaller. Their figures are those of further plans, which may
/// take some seconds. A saved plan has no `loaded` model to make them from.
std::vector<std::string> advise(const std::optional<LoadedModel>& loaded, const PlanSummary& plan);

}  // namespace inlay::cli

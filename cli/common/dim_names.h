#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/settings.h"
#include "inlay/exec/session.h"

namespace inlay::cli {

/// The symbols in the inputs' shapes, sorted.
std::vector<std::string> dim_names(std::span<const Session::Port> inputs);

/// Throws if `flag` has set a dim that is not among the `known`, which are sorted.
void check_dim_names(std::string_view flag, const DimSettings& settings,
                     const std::vector<std::string>& known);

}  // namespace inlay::cli

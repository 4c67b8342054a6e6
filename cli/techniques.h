#pragma once

#include <string>
#include <vector>

#include "inlay/plan/options.h"

/// What `--disable` can turn off.
namespace inlay::cli {

std::vector<std::string> technique_names();

/// Throws InvalidArgument for an unknown name.
void disable_technique(const std::string& name, GraphOptions& options);

}  // namespace inlay::cli

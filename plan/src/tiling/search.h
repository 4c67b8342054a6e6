#pragma once

#include <memory>

#include "candidates.h"

namespace inlay::plan {

/// A way to run a program in less memory.
struct Recipe {
  /// With the steps that run twice.
  std::shared_ptr<const Sketch> sketch;
  std::vector<LoopChoice> loops;
  /// Both are estimates. The time is over that of the program as it was.
  size_t bytes = 0;
  double relative_time = 1;
};

/// The search gives up at this relative time.
inline constexpr double kSlowestRecipe = 4;

/// Recipes that are ever smaller and slower. They do not depend on a budget, so that any size which a search
/// has reported can be asked for.
std::vector<Recipe> search_recipes(Sketch sketch);

}  // namespace inlay::plan

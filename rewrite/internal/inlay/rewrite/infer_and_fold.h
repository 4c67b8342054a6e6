#pragma once

#include <map>

#include "inlay/core/kernel.h"
#include "inlay/core/program.h"

namespace inlay::rewrite {

/// The shapes that one plan is made for.
struct ShapeChoice {
  /// One for each of `Program::inputs`.
  std::vector<Dims> inputs;
  /// What the user's symbols stand for: a constant or a symbol with its bound. Others stay as they are.
  std::map<std::string, Dim> symbols;

  /// `dims` with their symbols so replaced.
  Dims resolve(Dims dims) const;
  /// The same, with the other symbols of `inputs` listed as standing for themselves.
  ShapeChoice with_free_symbols() const;
};

/// Infers every type afresh, and replaces what can be known before the run by constants and `DimValuesOp`s.
/// The two go together because shapes depend on folded values. A folded weight is not computed here: it is
/// a recipe, which `cache` keeps the same from plan to plan so that it is packed only once.
/// A branch or a loop whose course is known becomes plain nodes, and any other gets its bodies folded.
Program infer_and_fold(Program program, const ShapeChoice& shapes, const Backend& cpu, WeightCache& cache);

}  // namespace inlay::rewrite

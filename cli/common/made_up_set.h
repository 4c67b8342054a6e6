#pragma once

#include "common/input_sets.h"
#include "common/settings.h"

namespace inlay::cli {

/// The same values each time, for a session that has not run and whose dims are all fixed or bounded. A
/// bounded dim has its value in `sizes`, or else its bound; but a state that grows starts empty, and its mask
/// covers it and the new positions. The set refers to `session`.
InputSet made_up_set(Session& session, const DimSettings& sizes);

}  // namespace inlay::cli

#pragma once

#include <string_view>

#include "inlay/exec/loop.h"

namespace inlay::exec {

/// Checks what playing one loop's turns cannot show: that each inner loop computes the tiles which the outer
/// loop expects, and that a stage writes over another's tile only when nothing else will read it.
void verify_nesting(const Loop& loop, std::string_view name);

}  // namespace inlay::exec

#pragma once

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Where a concat begins with all the inputs of an earlier one, as in DenseNet, has it take that one's
/// result instead. A value can lie inside only one result, but results can lie inside one another.
Program nest_concats(Program program);

}  // namespace inlay::rewrite

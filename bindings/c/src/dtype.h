#pragma once

#include "inlay/core/dtype.h"
#include "inlay/inlay_c.h"

namespace inlay::c_api {

/// Throws `InvalidArgument` for a number that is no dtype.
DType from_c(inlay_dtype dtype);
inlay_dtype to_c(DType dtype);

}  // namespace inlay::c_api

#pragma once

// Where a var lies in its graph's latest executable. Null for one that was fused away or never computed.

#include "inlay/opr/symbol_var.h"

namespace inlay {

/// The first element's address now. A static var keeps it until the executable is destroyed; a dynamic one
/// loses it in the run.
const void* dev_ptr(SymbolVar var);
/// The address that the var last had, also once the executable is gone.
const void* prev_dev_ptr(SymbolVar var);

}  // namespace inlay

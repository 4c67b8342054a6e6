#pragma once

// Where a var lies in its graph's latest executable. Null for one that was fused away or never computed.

#include "inlay/opr/symbol_var.h"

namespace inlay {

/// The first element's address now. A static var keeps it after the run; a dynamic one does not.
const void* dev_ptr(SymbolVar var);
/// The address that it last had.
const void* prev_dev_ptr(SymbolVar var);

}  // namespace inlay

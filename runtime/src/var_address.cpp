#include "inlay/runtime/var_address.h"

#include "inlay/core/fail.h"

namespace inlay {
namespace {

const VarNode& node_of(SymbolVar var) {
  if (!var.node()) fail("an empty SymbolVar has no address");
  return *var.node();
}

}  // namespace

const void* dev_ptr(SymbolVar var) { return node_of(var).dev_tensor().raw_ptr(); }
const void* prev_dev_ptr(SymbolVar var) { return node_of(var).prev_dev_ptr(); }

}  // namespace inlay

#include "exact_extent.h"

#include "inlay/opr/make.h"
#include "inlay/opr/shape_guard_ops.h"

namespace inlay::onnx {

SymbolVar exact_extent(SymbolVar rounded, SymbolVar whole, const SymbolVarArray& numerators) {
  SymbolVarArray inputs{rounded, whole};
  inputs.insert(inputs.end(), numerators.begin(), numerators.end());
  return opr::make_var<opr::ExactExtentOp>(inputs, {});
}

}  // namespace inlay::onnx

#pragma once

// Shapes and raw storage as values. Shapes, sizes, alignments and offsets live on the host.

#include <optional>
#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// The shape as an int64 vector, or with `axis` that one extent as a vector of one. It reads no data.
struct GetVarShape {
  static SymbolVar make(SymbolVar input, std::optional<int> axis = {}, const OperatorNodeConfig& config = {});
};

/// Works out the shape that `result` would have if its operator's inputs had the given `shapes`, without
/// running that operator. The answer has the dtype and length of `destination`, and is written into it
/// where that may be overwritten, as an input that is given up may.
struct ShapeFunc {
  static SymbolVar make(SymbolVar result, const SymbolVarArray& shapes, SymbolVar destination,
                        const OperatorNodeConfig& config = {});
};

/// `size` zero bytes, as a uint8 vector whose address is a multiple of `alignment`.
struct AllocStorage {
  static SymbolVar make(SymbolVar size, SymbolVar alignment, const OperatorNodeConfig& config = {});
};

/// A tensor laid over a storage's bytes from `offset` on, which must be a multiple of the element size.
struct AllocTensor {
  static SymbolVar make(SymbolVar storage, SymbolVar offset, SymbolVar shape, DType dtype,
                        const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr

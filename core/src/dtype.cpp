#include "inlay/core/dtype.h"

namespace inlay {

const char* DType::name() const {
  static constexpr const char* kNames[] = {"float32", "float64", "float16", "bool",  "int8",
                                           "int16",   "int32",   "int64",   "uint8", "uint16",
                                           "uint32",  "uint64",  "bfloat16"};
  return kNames[static_cast<size_t>(value_)];
}

}  // namespace inlay

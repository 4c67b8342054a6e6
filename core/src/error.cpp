#include "inlay/core/error.h"

namespace inlay {

NotEnoughMemory::NotEnoughMemory(const std::string& message, size_t needed_bytes)
    : Error(message), needed_bytes_(needed_bytes) {}

}  // namespace inlay

#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>

#include "inlay/mem/pack.h"

/// Buffers as CSV, in MiniMalloc's format. docs/packing.md lists the columns.
namespace inlay::mem {

/// Writes `id,lower,upper,size[,alignment][,hint][,gaps][,offset]`, an optional column only if some buffer
/// needs it. The last column holds `offsets` if they are given, and otherwise the pins.
void write_buffers_csv(std::ostream& out, std::span<const Buffer> buffers,
                       std::span<const int64_t> offsets = {});

}  // namespace inlay::mem

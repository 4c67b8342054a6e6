#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <span>
#include <string_view>
#include <vector>

#include "inlay/mem/pack.h"

/// Buffers as CSV, in MiniMalloc's format. docs/packing.md lists the columns.
namespace inlay::mem {

/// Reads a table as people and spreadsheets save it: in UTF-8 or UTF-16, with any common separator, titles,
/// blank rows and extra columns. Throws InvalidArgument, naming the row and the cause.
std::vector<Buffer> parse_buffers_csv(std::string_view text);

/// The same for a file, which errors also name.
std::vector<Buffer> read_buffers_csv(const std::filesystem::path& path);

/// Writes `id,lower,upper,size[,alignment][,hint][,gaps][,offset]`, an optional column only if some buffer
/// needs it. The last column holds `offsets` if they are given, and otherwise the pins.
void write_buffers_csv(std::ostream& out, std::span<const Buffer> buffers,
                       std::span<const int64_t> offsets = {});

}  // namespace inlay::mem

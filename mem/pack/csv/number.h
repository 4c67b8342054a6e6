#pragma once

#include <cstdint>
#include <string_view>

namespace inlay::mem::csv {

/// Reads a whole number, also as a spreadsheet shows one (1024.00, 1,048,576, 1.024e3) or in hexadecimal. A
/// single comma before three digits groups them only in a file whose cells commas separate: elsewhere it may
/// be a decimal mark. Throws InvalidArgument rather than round or guess, calling the number `what`.
int64_t parse_whole_number(std::string_view text, std::string_view what, char cell_separator);

}  // namespace inlay::mem::csv

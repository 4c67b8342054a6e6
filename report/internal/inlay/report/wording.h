#pragma once

// The small pieces that text for a person is made of.

#include <cstddef>
#include <string>
#include <string_view>

namespace inlay::report {

/// Writes as `\xNN` each byte that is not UTF-8, or that would steer a terminal or reorder a line.
std::string printable(std::string_view text);

/// As in "6,021,120 bytes".
std::string exact_bytes(size_t bytes);
/// As in "512 B" and "5.74 MiB".
std::string rounded_bytes(size_t bytes);
/// As in "1 tensor" and "1,024 tensors".
std::string count_of(size_t count, std::string_view noun);

}  // namespace inlay::report

#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string_view>

/// Numbers with units, as flags and options take them. All throw InvalidArgument for anything else.
namespace inlay {

/// Bytes, or a number with a unit: 512KiB, 1.5MiB, 2GB. A fraction of a byte is dropped.
int64_t parse_size(std::string_view text);

/// 2000000 or 2e6.
int64_t parse_count(std::string_view text);

/// Digits alone, for a value from `least` to `most`.
int64_t parse_whole_number(std::string_view text, int64_t least = 0,
                           int64_t most = std::numeric_limits<int64_t>::max());

/// 0.01 or 1e-4: finite and not negative.
double parse_fraction(std::string_view text);

/// Seconds, or numbers with units: 500ms, 1.5s, 1m30s; or inf.
std::chrono::duration<double> parse_duration(std::string_view text);

}  // namespace inlay

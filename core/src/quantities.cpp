#include "inlay/core/quantities.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <string>

#include "inlay/core/fail.h"

namespace inlay {
namespace {

// With 64 bits of mantissa or more, it holds every int64_t exactly.
using Number = long double;

struct Unit {
  std::string_view name;
  Number factor;
};

constexpr Unit kNoUnit[] = {{"", 1}};
constexpr Unit kSizeUnits[] = {{"", 1},         {"b", 1},       {"kb", 1e3},     {"mb", 1e6},
                               {"gb", 1e9},     {"tb", 1e12},   {"kib", 0x1p10}, {"mib", 0x1p20},
                               {"gib", 0x1p30}, {"tib", 0x1p40}};
constexpr Unit kTimeUnits[] = {{"", 1},  {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3},
                               {"s", 1}, {"m", 60},    {"min", 60},  {"h", 3600}};

/// Takes a number that is not negative, and its unit, off the text.
std::optional<Number> take_quantity(std::string_view& text, std::span<const Unit> units) {
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  const std::string terminated(text);
  Number number = 0;
  auto [end, error] = std::from_chars(terminated.data(), terminated.data() + terminated.size(), number);
  if (error != std::errc()) return std::nullopt;
  while (*end == ' ') ++end;
  std::string name;
  for (; std::isalpha(static_cast<unsigned char>(*end)); ++end) name += static_cast<char>(std::tolower(*end));
  text.remove_prefix(end - terminated.c_str());
  const auto unit = std::ranges::find(units, name, &Unit::name);
  return unit == units.end() ? std::nullopt : std::optional(number * unit->factor);
}

int64_t parse_integer(std::string_view text, std::span<const Unit> units, std::string_view expected) {
  std::string_view rest = text;
  const std::optional<Number> value = take_quantity(rest, units);
  if (!value || !rest.empty()) fail("'{}' is not {}", text, expected);
  if (*value >= 0x1p63L) fail("{} does not fit in 63 bits", text);
  // 1.001kB may come to a hair under 1001.
  constexpr Number kRoundingError = 1e-6;
  return static_cast<int64_t>(*value + kRoundingError);
}

/// Absent unless all of the text is one number that `T` can hold.
template <class T>
std::optional<T> read_plain(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

int64_t parse_size(std::string_view text) {
  return parse_integer(text, kSizeUnits, "a size such as 4096, 512KiB, 1.5MiB or 2GB");
}

int64_t parse_count(std::string_view text) {
  return parse_integer(text, kNoUnit, "a count such as 5000 or 2e9");
}

int64_t parse_whole_number(std::string_view text, int64_t least, int64_t most) {
  const std::optional<int64_t> value = read_plain<int64_t>(text);
  if (value && *value >= least && *value <= most) return *value;
  fail("'{}' is not a whole number from {} to {}", text, least, most);
}

double parse_fraction(std::string_view text) {
  const std::optional<double> value = read_plain<double>(text);
  if (value && *value >= 0 && std::isfinite(*value)) return *value;
  fail("'{}' is not a number from 0 up, such as 0.01 or 1e-4", text);
}

std::chrono::duration<double> parse_duration(std::string_view text) {
  if (text == "inf") return std::chrono::duration<double>(std::numeric_limits<double>::infinity());
  double seconds = 0;
  std::string_view rest = text;
  do {
    const std::optional<Number> part = take_quantity(rest, kTimeUnits);
    if (!part) fail("'{}' is not a time such as 500ms, 10s, 1m30s or inf", text);
    seconds += static_cast<double>(*part);
  } while (!rest.empty());
  return std::chrono::duration<double>(seconds);
}

}  // namespace inlay

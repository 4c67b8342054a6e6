#include "number.h"

#include <charconv>
#include <optional>
#include <string>

#include "inlay/core/fail.h"

namespace inlay::mem::csv {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kGroup = 3;
constexpr size_t kNowhere = std::string_view::npos;

/// The digits of a number in which one and the same mark precedes each group of three.
std::optional<std::string> ungrouped(std::string_view text) {
  // The last three: a no-break space, its narrow form, and a typographic apostrophe.
  constexpr std::string_view kMarks[] = {",", ".", " ", "'", "_", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
  const size_t lead = text.find_first_not_of(kDigits);
  if (lead == kNowhere) return std::string(text);
  if (lead == 0 || lead > kGroup || text.front() == '0') return std::nullopt;
  for (const std::string_view mark : kMarks) {
    std::string digits(text.substr(0, lead));
    std::string_view rest = text.substr(lead);
    for (; rest.starts_with(mark) && rest.size() >= mark.size() + kGroup;
         rest.remove_prefix(mark.size() + kGroup)) {
      digits += rest.substr(mark.size(), kGroup);
    }
    if (rest.empty() && digits.find_first_not_of(kDigits) == kNowhere) return digits;
  }
  return std::nullopt;
}

/// Whether it is like 1.024, which is a thousand times more in some countries than in others.
bool is_ambiguous(std::string_view text, char cell_separator) {
  const size_t mark = text.find_first_not_of(kDigits);
  return mark != kNowhere && text.size() == mark + 1 + kGroup && ungrouped(text) &&
         (text[mark] == '.' || (text[mark] == ',' && cell_separator != ','));
}

std::string_view without_zero_fraction(std::string_view text) {
  const size_t mark = text.find_last_not_of('0');
  return mark != kNowhere && (text[mark] == '.' || text[mark] == ',') ? text.substr(0, mark) : text;
}

/// The digits of a whole number like 1.024e+03. One like 1.05E+06 has lost some, so it has none.
std::optional<std::string> without_exponent(std::string_view text) {
  const size_t letter = text.find_first_of("eE");
  if (letter == kNowhere || letter == 0) return std::nullopt;
  const std::string_view power = text.substr(letter + (text.substr(letter + 1).starts_with('+') ? 2 : 1));
  uint8_t shift = 0;
  const auto [end, error] = std::from_chars(power.data(), power.data() + power.size(), shift);
  if (error != std::errc() || end != power.data() + power.size()) return std::nullopt;
  std::string digits(text.substr(0, letter));
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const size_t length = point + shift;
  if (length > digits.size() || digits.find_first_not_of('0', length) != kNowhere) return std::nullopt;
  return digits.substr(0, length);
}

}  // namespace

int64_t parse_whole_number(std::string_view text, std::string_view what, char cell_separator) {
  if (text.empty()) fail("{} is empty", what);
  std::string_view magnitude = text;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) magnitude.remove_prefix(1);
  if (is_ambiguous(magnitude, cell_separator)) {
    fail("{} '{}' is ambiguous: write it with digits only", what, text);
  }
  const bool hexadecimal = magnitude.starts_with("0x") || magnitude.starts_with("0X");
  std::optional<std::string> digits = hexadecimal ? std::string(magnitude.substr(2)) : ungrouped(magnitude);
  if (!digits) digits = ungrouped(without_zero_fraction(magnitude));
  if (!digits) digits = without_exponent(magnitude);
  const std::string number = (negative ? "-" : "") + digits.value_or("");

  int64_t value = 0;
  const char* const last = number.data() + number.size();
  const auto [end, error] = std::from_chars(number.data(), last, value, hexadecimal ? 16 : 10);
  if (error == std::errc::result_out_of_range)
    fail("{} {} is too large: it does not fit in 63 bits", what, text);
  if (error != std::errc() || end != last)
    fail("{} '{}' is not a whole number with all its digits", what, text);
  return value;
}

}  // namespace inlay::mem::csv

#include "common/spelling.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace inlay::cli {
namespace {

/// Without the dashes of a flag, and in lower case.
std::string essence(std::string_view name) {
  std::string text(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// How many letters must be added, dropped, replaced or swapped with a neighbour.
size_t count_slips(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

/// Lower is likelier. Absent for words that have too little in common.
std::optional<size_t> remoteness(std::string_view typed, std::string_view name) {
  constexpr size_t kLettersPerSlip = 3;
  const size_t shorter = std::min(typed.size(), name.size());
  const size_t surplus = std::max(typed.size(), name.size()) - shorter;
  if (shorter >= kLettersPerSlip && typed.substr(0, shorter) == name.substr(0, shorter)) return surplus;
  const size_t allowed = typed.size() / kLettersPerSlip;
  if (surplus > allowed) return std::nullopt;
  const size_t slips = count_slips(typed, name);
  return slips <= allowed ? std::optional(slips) : std::nullopt;
}

}  // namespace

std::optional<std::string> likeliest(std::string_view word, std::span<const std::string> names) {
  std::optional<std::string> best;
  size_t least = SIZE_MAX;
  for (const std::string& name : names) {
    const size_t distance = remoteness(essence(word), essence(name)).value_or(SIZE_MAX);
    if (distance >= least) continue;
    least = distance;
    best = name;
  }
  return best;
}

std::string suggest(std::string_view word, std::span<const std::string> names, std::string_view lead) {
  if (const auto name = likeliest(word, names)) return fmt::format("did you mean '{}'?", *name);
  constexpr size_t kLongestList = 12;
  const size_t listed = std::min(names.size(), kLongestList);
  return fmt::format("{} '{}'{}", lead, fmt::join(names.first(listed), "', '"),
                     listed < names.size() ? fmt::format(" and {} more", names.size() - listed) : "");
}

}  // namespace inlay::cli

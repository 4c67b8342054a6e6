#include "header.h"

#include <algorithm>

#include "inlay/core/fail.h"
#include "records.h"

namespace inlay::mem::csv {
namespace {

constexpr int kRequiredColumns = kSize + 1;
constexpr int kMostRowsAboveHeader = 1000;

constexpr std::pair<std::string_view, Column> kNames[] = {
    {"id", kId},       {"buffer", kId},      {"bufferid", kId},         {"lower", kLower},
    {"begin", kLower}, {"start", kLower},    {"upper", kUpper},         {"end", kUpper},
    {"size", kSize},   {"sizebytes", kSize}, {"alignment", kAlignment}, {"offset", kOffset},
    {"hint", kHint},   {"gaps", kGaps}};
constexpr std::string_view kRequiredNames[] = {
    "'id' (or 'buffer', 'buffer_id')", "'lower' (or 'begin', 'start')", "'upper' (or 'end')", "'size'"};

std::optional<Column> column_named(std::string_view cell) {
  const std::string name = simplified(cell);
  for (const auto& [known, column] : kNames) {
    if (name == known) return column;
  }
  return std::nullopt;
}

Header read_as_header(std::string_view line, char separator, int64_t row) {
  Header header{.separator = separator, .row = row};
  try {
    RecordReader(line, separator, row).read(header.cells);
  } catch (const InvalidArgument&) {
    return {};  // A title with a stray quote.
  }
  for (size_t i = 0; i < header.cells.size(); ++i) {
    if (const auto column = column_named(header.cells[i])) header.positions[*column] = i;
  }
  return header;
}

int64_t required_found(const Header& header) {
  return std::count_if(header.positions.begin(), header.positions.begin() + kRequiredColumns,
                       [](const auto& position) { return position.has_value(); });
}

void check(const Header& header) {
  if (required_found(header) == 0) fail("there is no header row with the columns id, lower, upper and size");
  std::string missing;
  for (int column = 0; column < kRequiredColumns; ++column) {
    if (header.positions[column]) continue;
    missing += fmt::format("{}{}", missing.empty() ? "" : " and ", kRequiredNames[column]);
  }
  if (!missing.empty()) fail("row {}: the header is missing the column {}", header.row, missing);
  for (size_t i = 0; i < header.cells.size(); ++i) {
    const auto column = column_named(header.cells[i]);
    if (column && header.positions[*column] != i) {
      fail("row {}: the columns '{}' and '{}' give the same thing; remove or rename one", header.row,
           header.cells[i], header.cells[*header.positions[*column]]);
    }
  }
}

}  // namespace

Header take_header(std::string_view& text) {
  if (trim(text).empty()) fail("there is no header row, as the text is empty");
  Header best;
  for (int row = 1; row <= kMostRowsAboveHeader && !text.empty() && required_found(best) < kRequiredColumns;
       ++row) {
    std::string_view line = take_line(text);
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    for (const char separator : {',', ';', '\t', '|', ' '}) {
      // Otherwise a title such as "id, lower, upper and size of each buffer" could pass for the header.
      if (separator == ' ' && line.find_first_of(",;|") != std::string_view::npos) continue;
      Header header = read_as_header(line, separator, row);
      if (required_found(header) > required_found(best)) best = std::move(header);
    }
  }
  check(best);
  best.inclusive_ends = simplified(best.cells[*best.positions[kUpper]]) == "end";
  return best;
}

}  // namespace inlay::mem::csv

#include <algorithm>
#include <ostream>

#include "inlay/core/fail.h"
#include "inlay/mem/buffers_csv.h"

namespace inlay::mem {
namespace {

/// Quotes whatever a reader could split, trim or take for the end of the row.
std::string id_cell(const std::string& id) {
  const auto is_plain = [](char c) { return c > ' ' && c < 0x7f; };
  if (!id.empty() && is_plain(id.front()) && is_plain(id.back()) &&
      id.find_first_of(",;\t\"\r\n") == std::string::npos) {
    return id;
  }
  std::string cell = "\"";
  for (const char c : id) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string gaps_cell(const std::vector<Gap>& gaps) {
  std::string cell;
  for (const Gap& gap : gaps) {
    cell += fmt::format("{}{}-{}", cell.empty() ? "" : " ", gap.lower, gap.upper);
    if (gap.window_begin != 0 || gap.window_end != 0) {
      cell += fmt::format("@{}:{}", gap.window_begin, gap.window_end);
    }
  }
  return cell;
}

}  // namespace

void write_buffers_csv(std::ostream& out, std::span<const Buffer> buffers, std::span<const int64_t> offsets) {
  if (!offsets.empty() && offsets.size() != buffers.size()) {
    fail("cannot write {} buffers with {} offsets", buffers.size(), offsets.size());
  }
  const auto any = [&](auto test) { return std::ranges::any_of(buffers, test); };
  const bool alignments = any([](const Buffer& b) { return b.alignment != 1; });
  const bool hints = any([](const Buffer& b) { return b.hint.has_value(); });
  const bool gaps = any([](const Buffer& b) { return !b.gaps.empty(); });
  const bool placed =
      offsets.size() == buffers.size() || any([](const Buffer& b) { return b.offset.has_value(); });

  out << "id,lower,upper,size" << (alignments ? ",alignment" : "") << (hints ? ",hint" : "")
      << (gaps ? ",gaps" : "") << (placed ? ",offset" : "") << '\n';
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    // The stream's own formatting of numbers follows its locale.
    std::string row = fmt::format("{},{},{},{}", id_cell(buffer.id), buffer.lower, buffer.upper, buffer.size);
    if (alignments) row += fmt::format(",{}", buffer.alignment);
    if (hints) row += fmt::format(",{}", buffer.hint.value_or(-1));
    if (gaps) row += "," + gaps_cell(buffer.gaps);
    if (placed) row += ',';
    if (const auto offset = offsets.empty() ? buffer.offset : offsets[i]) row += std::to_string(*offset);
    out << row << '\n';
  }
}

}  // namespace inlay::mem

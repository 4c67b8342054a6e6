#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "../buffer_check.h"
#include "header.h"
#include "inlay/core/fail.h"
#include "inlay/mem/buffers_csv.h"
#include "number.h"
#include "records.h"

namespace inlay::mem {
namespace csv {
namespace {

bool is_label_of_totals(std::string_view id) {
  const std::string name = simplified(id);
  return name == "total" || name == "totals" || name == "grandtotal";
}

/// Whether the last buffer is a spreadsheet's row of sums, which would be packed like any other.
bool ends_in_totals(std::span<const Buffer> buffers) {
  if (buffers.size() < 3 || !is_label_of_totals(buffers.back().id)) return false;
  const auto is_summed = [&](int64_t Buffer::* field) {
    uint64_t sum = 0;
    for (const Buffer& buffer : buffers.first(buffers.size() - 1)) sum += buffer.*field;
    return sum == static_cast<uint64_t>(buffers.back().*field);
  };
  return is_summed(&Buffer::lower) && is_summed(&Buffer::size);
}

/// One record, read by the header's columns.
class Row {
 public:
  Row(const Header& header, const std::vector<std::string>& cells) : header_(header), cells_(cells) {}

  /// Whether it is blank, a comment, a total with no lifetime, or the header again, as where files were
  /// joined.
  bool holds_no_buffer() const {
    const auto is_blank = [](const std::string& cell) { return trim(cell).empty(); };
    const auto starts_number = [](std::string_view cell) { return cell.find_first_of("+-0123456789") == 0; };
    if (std::ranges::all_of(cells_, is_blank) || cells_ == header_.cells) return true;
    if (text(kLower).empty() && text(kUpper).empty() && is_label_of_totals(text(kId))) return true;
    return cells_.front().starts_with('#') && !starts_number(text(kLower)) && !starts_number(text(kSize));
  }

  Buffer buffer() const {
    for (size_t i = header_.cells.size(); i < cells_.size(); ++i) {
      if (cells_[i].empty()) continue;
      fail("there are {} cells, but the header has {}; quote any cell that holds a '{}'", cells_.size(),
           header_.cells.size(), header_.separator);
    }
    Buffer buffer{.id = std::string(cell(kId)),
                  .lower = number(kLower),
                  .upper = exclusive(number(kUpper)),
                  .size = number(kSize),
                  .alignment = optional_number(kAlignment).value_or(1),
                  .offset = optional_number(kOffset),
                  .hint = optional_number(kHint)};
    if (buffer.hint.value_or(0) < 0) buffer.hint.reset();
    for (std::string_view rest = text(kGaps); !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find(' '));
      buffer.gaps.push_back(gap(word));
      rest = trim(rest.substr(word.size()));
    }
    return buffer;
  }

 private:
  std::string_view cell(Column column) const {
    const size_t position = header_.positions[column].value_or(cells_.size());
    return position < cells_.size() ? std::string_view(cells_[position]) : std::string_view();
  }

  std::string_view text(Column column) const { return trim(cell(column)); }

  int64_t number(Column column) const {
    return parse_whole_number(text(column), header_.cells[*header_.positions[column]], header_.separator);
  }

  std::optional<int64_t> optional_number(Column column) const {
    return text(column).empty() ? std::nullopt : std::optional(number(column));
  }

  int64_t exclusive(int64_t end) const {
    if (!header_.inclusive_ends) return end;
    if (end == std::numeric_limits<int64_t>::max()) fail("the step after {} does not fit in 63 bits", end);
    return end + 1;
  }

  Gap gap(std::string_view word) const {
    const auto pair_of = [&](std::string_view text, char mark) {
      // The first character may be a minus sign.
      const size_t middle = text.find(mark, 1);
      if (middle == std::string_view::npos) fail("the gap '{}' is not of the form L-U or L-U@A:B", word);
      const std::string what = fmt::format("in the gap '{}', the number", word);
      return std::pair(parse_whole_number(text.substr(0, middle), what, header_.separator),
                       parse_whole_number(text.substr(middle + 1), what, header_.separator));
    };
    const size_t at = word.find('@');
    const auto [lower, upper] = pair_of(word.substr(0, at), '-');
    Gap gap{lower, exclusive(upper)};
    if (at != std::string_view::npos)
      std::tie(gap.window_begin, gap.window_end) = pair_of(word.substr(at + 1), ':');
    return gap;
  }

  const Header& header_;
  const std::vector<std::string>& cells_;
};

std::vector<Buffer> parse(std::string_view text) {
  const Header header = take_header(text);
  RecordReader records(text, header.separator, header.row + 1);
  std::vector<Buffer> buffers;
  BufferCheck check;
  int64_t last_row = 0;
  try {
    for (std::vector<std::string> cells; records.read(cells);) {
      const Row row(header, cells);
      if (row.holds_no_buffer()) continue;
      buffers.push_back(row.buffer());
      last_row = records.row();
      if (const auto fault = check.fault(buffers.back())) fail("buffer '{}': {}", buffers.back().id, *fault);
    }
  } catch (const InvalidArgument& error) {
    fail("row {}: {}", records.row(), error.what());
  }
  if (ends_in_totals(buffers)) {
    fail("row {}: '{}' holds the sums of the rows above it; remove it, or rename it if it is a buffer",
         last_row, buffers.back().id);
  }
  return buffers;
}

/// Also reads pipes, whose size is not known beforehand.
std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), &std::fclose);
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (!file || std::ferror(file.get())) fail("cannot read it: {}", std::strerror(errno));
  return bytes;
}

}  // namespace
}  // namespace csv

std::vector<Buffer> parse_buffers_csv(std::string_view text) {
  if (text.starts_with("PK\3\4")) fail("this is a workbook or a ZIP archive; save the table as CSV");
  const std::optional<std::string> decoded = csv::decode_wide_text(text);
  return csv::parse(decoded ? std::string_view(*decoded) : text);
}

std::vector<Buffer> read_buffers_csv(const std::filesystem::path& path) {
  try {
    return parse_buffers_csv(csv::read_file(path));
  } catch (const InvalidArgument& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace inlay::mem

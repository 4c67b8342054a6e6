#include "records.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

#include "inlay/core/fail.h"

namespace inlay::mem::csv {
namespace {

using namespace std::string_view_literals;

template <class Unit>
std::string decode(std::string_view bytes, bool big_endian) {
  constexpr size_t kWidth = sizeof(Unit);
  if (bytes.size() % kWidth != 0) fail("the text is in UTF-{} and ends within a character", 8 * kWidth);
  std::basic_string<Unit> units(bytes.size() / kWidth, 0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    const size_t place = big_endian ? kWidth - 1 - i % kWidth : i % kWidth;
    units[i / kWidth] |= static_cast<Unit>(uint32_t{static_cast<unsigned char>(bytes[i])} << (8 * place));
  }
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    fail("the text starts like UTF-{}, but is not valid in it", 8 * kWidth);
  }
}

}  // namespace

std::optional<std::string> decode_wide_text(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return decode<char32_t>(bytes, false);
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return decode<char32_t>(bytes, true);
  // Lacking a mark, UTF-16 shows in the zero byte of a first character from ASCII.
  if (bytes.size() < 2) return std::nullopt;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0) return decode<char16_t>(bytes, false);
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return decode<char16_t>(bytes, true);
  return std::nullopt;
}

std::string_view trim(std::string_view text) {
  // The last three: a no-break space, a byte-order mark and DOS's end of file.
  constexpr std::string_view kBlanks[] = {" ", "\t", "\xc2\xa0", "\xef\xbb\xbf", "\x1a"};
  for (size_t size = 0; size != text.size();) {
    size = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string simplified(std::string_view name) {
  std::string letters;
  for (const char c : trim(name)) {
    if (std::string_view(" \t_-#()[]'\"").find(c) != std::string_view::npos) continue;
    letters += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return letters;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

bool RecordReader::read(std::vector<std::string>& cells) {
  cells.clear();
  if (text_.empty()) return false;
  row_ = next_row_++;
  while (true) {
    skip_blanks();
    std::string& cell = cells.emplace_back(text_.starts_with('"') ? take_quoted() : "");
    cell += trim(take_bare());
    if (text_.empty() || text_.front() == '\r' || text_.front() == '\n') break;
    text_.remove_prefix(1);
  }
  take_line(text_);
  return true;
}

void RecordReader::skip_blanks() {
  const size_t blanks = text_.find_first_not_of(separator_ == '\t' ? " " : " \t");
  text_.remove_prefix(std::min(blanks, text_.size()));
}

std::string RecordReader::take_quoted() {
  std::string cell;
  while (true) {
    const size_t quote = text_.find('"', 1);
    if (quote == std::string_view::npos) fail("a quote is never closed");
    cell += text_.substr(1, quote - 1);
    text_.remove_prefix(quote + 1);
    if (!text_.starts_with('"')) break;
    cell += '"';
  }
  for (std::string_view rest = cell; rest.find_first_of("\r\n") != std::string_view::npos; ++next_row_) {
    take_line(rest);
  }
  return cell;
}

std::string_view RecordReader::take_bare() {
  const auto ends_cell = [&](char c) {
    return c == separator_ || c == '\r' || c == '\n' || (separator_ == ' ' && c == '\t');
  };
  const std::string_view cell(text_.begin(), std::find_if(text_.begin(), text_.end(), ends_cell));
  text_.remove_prefix(cell.size());
  return cell;
}

}  // namespace inlay::mem::csv

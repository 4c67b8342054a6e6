#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// From bytes to rows of cells.
namespace inlay::mem::csv {

/// The text in UTF-8, if the bytes are in UTF-16 or UTF-32. Others need no decoding.
std::optional<std::string> decode_wide_text(std::string_view bytes);

/// Without the blanks and byte-order marks at either end.
std::string_view trim(std::string_view text);

/// In lower case, and without blanks and punctuation.
std::string simplified(std::string_view name);

/// Takes a line off the text, along with its LF, CR or CRLF.
std::string_view take_line(std::string_view& text);

/// Splits text as RFC 4180 does, except that blanks around a cell do not count. If the separator is a space,
/// any run of blanks is one separator.
class RecordReader {
 public:
  RecordReader(std::string_view text, char separator, int64_t first_row)
      : text_(text), separator_(separator), next_row_(first_row) {}

  /// Returns false at the end. Throws InvalidArgument for a quote that is never closed.
  bool read(std::vector<std::string>& cells);
  /// The line on which the latest record starts.
  int64_t row() const { return row_; }

 private:
  void skip_blanks();
  std::string take_quoted();
  std::string_view take_bare();

  std::string_view text_;
  char separator_;
  int64_t row_ = 0;
  int64_t next_row_;
};

}  // namespace inlay::mem::csv

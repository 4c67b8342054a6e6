#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inlay::mem::csv {

/// The first four are required.
enum Column { kId, kLower, kUpper, kSize, kAlignment, kOffset, kHint, kGaps, kColumnCount };

struct Header {
  char separator = ',';
  int64_t row = 0;
  std::vector<std::string> cells;
  /// Where each column is among the cells.
  std::array<std::optional<size_t>, kColumnCount> positions;
  /// Whether lifetimes and gaps name their last step, rather than the one after it.
  bool inclusive_ends = false;
};

/// Finds the first line that names the required columns, and takes it and all above it off the text.
Header take_header(std::string_view& text);

}  // namespace inlay::mem::csv

#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace inlay {

/// Takes tokens off the front of a text, and skips the white space between them.
class TextCursor {
 public:
  explicit TextCursor(std::string_view text) : rest_(text) { advance(0); }

  bool at_end() const { return rest_.empty(); }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    advance(token.size());
    return true;
  }

  std::optional<int64_t> take_integer() {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) return std::nullopt;
    advance(static_cast<size_t>(end - rest_.data()));
    return number;
  }

  /// Everything before the first of `stops`.
  std::string_view take_until(std::string_view stops) {
    const std::string_view token = rest_.substr(0, rest_.find_first_of(stops));
    advance(token.size());
    return token;
  }

 private:
  void advance(size_t count) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n", count), rest_.size()));
  }

  std::string_view rest_;
};

}  // namespace inlay

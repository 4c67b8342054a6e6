#include "common/output.h"

#include <fmt/format.h>

#include <filesystem>
#include <ranges>

#include "inlay/report/wording.h"

namespace inlay::cli {

void print_json(const Json& object) { fmt::print("{}\n", report::serialise(object)); }

void print_error(std::string_view message) {
  constexpr std::string_view kIndentedLine = "\n  ";
  std::string text;
  for (const auto line : std::views::split(message, kIndentedLine)) {
    text += (text.empty() ? "inlay: " : "  ") + report::printable({line.begin(), line.end()}) + '\n';
  }
  // What has been printed so far comes first, also where both streams go to one pipe.
  std::fflush(stdout);
  fmt::print(stderr, "{}", text);
}

void print_lines(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  for (const auto line : std::views::split(text, '\n'))
    fmt::print("{}\n", report::printable({line.begin(), line.end()}));
}

std::string short_path(const std::string& path) {
  const std::filesystem::path whole(path);
  return whole.parent_path().filename() / whole.filename();
}

}  // namespace inlay::cli

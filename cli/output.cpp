#include "output.h"

#include <fmt/core.h>

#include <ranges>

#include "inlay/report/wording.h"

namespace inlay::cli {

void print_json(const Json& object) { fmt::print("{}\n", report::serialise(object)); }

void print_error(std::string_view message) {
  std::string text = "inlay: ";
  for (const auto line : std::views::split(message, '\n')) {
    text += report::printable({line.begin(), line.end()}) + '\n';
  }
  // What has been printed so far comes first, also where both streams go to one pipe.
  std::fflush(stdout);
  fmt::print(stderr, "{}", text);
}

}  // namespace inlay::cli

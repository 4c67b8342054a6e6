#include "pass_printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "inlay/core/fail.h"

namespace inlay::cli {

void PassPrinter::after_pass(std::string_view pass, const std::string& program) {
  if (std::ranges::count(passes_, pass) == 0) passes_.emplace_back(pass);
  if (std::ranges::count(arguments_.print_after, pass) == 0) return;
  if (arguments_.json) {
    programs_[std::string(pass)] = program;
  } else {
    print_lines(fmt::format("After {}:\n{}", pass, program));
  }
}

void PassPrinter::check_names() const {
  for (const std::string& name : arguments_.print_after) {
    if (std::ranges::count(passes_, name) > 0) continue;
    fail("--print-after: no pass '{}' ran; with these flags the passes are {}", name,
         fmt::to_string(fmt::join(passes_, ", ")));
  }
}

}  // namespace inlay::cli

#include <fmt/format.h>

#include "commands.h"

namespace inlay::cli {

ExitStatus run(const ShowText& arguments) {
  fmt::print("{}", arguments.text);
  return ExitStatus::kDone;
}

}  // namespace inlay::cli

int main(int argc, char** argv) {
  using namespace inlay::cli;
  return run_as_main(argc, argv, [&] {
    return std::visit([](const auto& arguments) { return run(arguments); }, parse_arguments(argc, argv));
  });
}

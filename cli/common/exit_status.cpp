#include "common/exit_status.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "common/output.h"
#include "inlay/core/error.h"

namespace inlay::cli {
namespace {

ExitStatus run_and_report(int argc, const char* const* argv, const std::function<ExitStatus()>& command) {
  // Looked for by hand, as the error may be that the arguments do not parse.
  const bool json = std::any_of(argv, argv + argc, [](std::string_view word) { return word == "--json"; });
  const auto report = [&](ExitStatus status, const std::string& message, Json fields = Json::object()) {
    print_error(message);
    fields["error"] = message;
    if (json) print_json(fields);
    return status;
  };
  try {
    return command();
  } catch (const InvalidArgument& error) {
    return report(ExitStatus::kBadInput, error.what());
  } catch (const Unsupported& error) {
    return report(ExitStatus::kUnsupported, error.what());
  } catch (const NotEnoughMemory& error) {
    return report(ExitStatus::kNo, error.what(), {{"needed_bytes", error.needed_bytes()}});
  } catch (const std::bad_alloc&) {
    return report(ExitStatus::kNo, "out of memory");
  } catch (const std::exception& error) {
    return report(ExitStatus::kBug, fmt::format("internal error: {}", error.what()));
  }
}

}  // namespace

int run_as_main(int argc, const char* const* argv, const std::function<ExitStatus()>& command) {
  ExitStatus status = run_and_report(argc, argv, command);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    print_error("cannot write to standard output");
    status = ExitStatus::kBadInput;
  }
  return static_cast<int>(status);
}

}  // namespace inlay::cli

#pragma once

#include <variant>

#include "common/settings.h"

namespace CLI {
class App;
}

namespace inlay::cli {

/// --dim, --threads, --flush-denormals and --json.
void add_session_flags(CLI::App& app, SessionSettings& settings);
/// --input, --save and --repeat.
void add_run_flags(CLI::App& app, RunSettings& settings);

/// Newer releases of CLI11 would wrap a footer's lines, and drop their indentation.
template <class App>
void keep_footers_as_written(App& app) {
  if constexpr (requires { app.get_formatter()->enable_footer_formatting(false); })
    app.get_formatter()->enable_footer_formatting(false);
}

struct RunnerArguments : SessionSettings, RunSettings {};

/// For `inlay-run`, which has these flags and no others. Throws InvalidArgument for bad usage.
std::variant<ShowText, RunnerArguments> parse_runner_arguments(int argc, const char* const* argv);

}  // namespace inlay::cli

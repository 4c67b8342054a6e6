#include "common/shared_flags.h"

#include "common/cli11_options.h"
#include "common/spelling.h"

namespace inlay::cli {
namespace {

/// Stray words come first: a mistyped flag is often why the parser found something else missing.
std::string explain(const CLI::ParseError& error, const CLI::App& app) {
  std::vector<std::string> words = app.remaining();
  std::erase(words, "--");
  if (words.empty()) return fmt::format("{}; --help shows the usage", error.what());
  const auto stray =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('-'); });
  if (stray == words.end())
    return fmt::format("inlay-run has no use for '{}'; --help shows the usage", words.front());
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  const std::string flag = stray->substr(0, stray->find('='));
  return fmt::format("inlay-run has no flag {}; {}", flag, suggest(flag, flags, "it has"));
}

}  // namespace

void add_session_flags(CLI::App& app, SessionSettings& settings) {
  constexpr int kMostThreads = 1024;
  add_repeated(app, "--dim", setting_dim_in(settings.dims), "Fix a symbolic dim")->type_name("NAME=N");
  add_parsed(app, "--memory", settings.memory, parse_size,
             "Take the fastest plan with which the whole process fits: 64MiB, 2GB")
      ->type_name("SIZE");
  add_parsed(app, "--device-memory", settings.device_memory, parse_size,
             "Allocate at most this on the device, and stream weights to it (default: all it has)")
      ->type_name("SIZE");
  add_parsed(app, "--threads", settings.threads, number_between(1, kMostThreads),
             "Threads in a kernel (default: the cores that the process may use)")
      ->type_name("N");
  app.add_flag("--flush-denormals", settings.flush_denormals,
               "Take denormal floats for 0, which is faster on some CPUs");
  app.add_flag("--json", settings.json, "Print the result as one JSON object");
}

void add_run_flags(CLI::App& app, RunSettings& settings) {
  constexpr int kMostRuns = 100'000'000;
  add_repeated(app, "--input", appending_to(settings.inputs), "One input or state, from a NumPy file")
      ->type_name("NAME=FILE.npy");
  app.add_option("--save", settings.save, "Write output K of set S to DIR/S/output_K.npy")->type_name("DIR");
  add_parsed(app, "--repeat", settings.repeat, number_between(0, kMostRuns),
             "Time N runs of the first set after a warm-up (default 1)")
      ->type_name("N");
}

std::variant<ShowText, RunnerArguments> parse_runner_arguments(int argc, const char* const* argv) {
  CLI::App app("Runs a plan that inlay compile has saved.", "inlay-run");
  app.set_version_flag("--version", "inlay-run " INLAY_VERSION);
  keep_footers_as_written(app);
  RunnerArguments arguments;
  app.add_option("FILE.inlay", arguments.model, "The saved plan")->type_name("")->required();
  add_session_flags(app, arguments);
  add_run_flags(app, arguments);
  app.footer(R"(Without --input, the inputs are made up, and --dim gives a bounded dim its size in them.

Examples:
  inlay-run resnet50.inlay --input image=cat.npy --save results
  inlay-run bert.inlay --memory 16MiB --dim seq=128 --repeat 20 --json)");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return ShowText{app.help()};
  } catch (const CLI::CallForVersion&) {
    return ShowText{app.version() + "\n"};
  } catch (const CLI::ParseError& error) {
    fail("{}", explain(error, app));
  }
  return arguments;
}

}  // namespace inlay::cli

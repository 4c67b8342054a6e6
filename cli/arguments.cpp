// The only file that includes CLI11, which is slow to compile.
#include "arguments.h"

#include <CLI/CLI.hpp>

#include "inlay/core/fail.h"
#include "quantities.h"

namespace inlay::cli {
namespace {

/// An option whose text `parse` reads; its errors name the option.
template <class Value, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& name, Value& value, Parse parse,
                        const std::string& help) {
  const auto store = [&value, parse, name](const std::string& text) {
    try {
      value = parse(text);
    } catch (const InvalidArgument& error) {
      fail("{}: {}", name, error.what());
    }
  };
  return app.add_option_function<std::string>(name, store, help);
}

void add_minimalloc_flags(CLI::App& app, PackArguments& arguments) {
  const auto add_switch = [&](const std::string& name, bool& value, const std::string& help) {
    app.add_flag(fmt::format("--{0},!--no{0}", name), value, help)->group("For users of MiniMalloc");
  };
  add_switch("minimize_capacity", arguments.minimize,
             "Go on to minimise the height once the capacity is met");
  add_switch("validate", arguments.announce_validation, "Print PASS after the check that is always made");
  add_switch("print_solution", arguments.print_solution, "Print the placement");
  // These steer MiniMalloc's search and have no effect here. An empty group hides them from the help.
  for (const char* name :
       {"canonical_only", "section_inference", "dynamic_ordering", "check_dominance", "unallocated_floor",
        "static_preordering", "dynamic_decomposition", "monotonic_floor", "hatless_pruning"}) {
    app.add_flag(fmt::format("--{0},--no{0}", name))->group("");
  }
  app.add_option("--preordering_heuristics")->expected(0, 1)->group("");
}

void add_pack(CLI::App& parent, PackArguments& arguments, Command& command) {
  CLI::App& app = *parent.add_subcommand("pack", "Give offsets to buffers with known lifetimes");
  app.add_option("input,--input", arguments.input, "A CSV file with the columns id, lower, upper and size")
      ->type_name("BUFFERS.csv")
      ->required();
  add_parsed(app, "--capacity", arguments.capacity, parse_size,
             "Stop at the first placement that fits; without it, the height is minimised")
      ->type_name("SIZE");
  add_parsed(app, "--timeout", arguments.timeout, parse_duration,
             "Search for at most this long: 500ms, 10s, 2m, inf")
      ->type_name("TIME");
  add_parsed(app, "--effort", arguments.effort, parse_count,
             "Search for at most this many steps; 1e10, some ten seconds, if there is no --timeout")
      ->type_name("STEPS");
  app.add_option("--output", arguments.output, "Write the buffers with their offsets")->type_name("FILE");
  app.add_option("--threads", arguments.threads, "How many searches run side by side (default 1)")
      ->type_name("N");
  app.add_flag("--json", arguments.json, "Print the result as one JSON object");
  add_minimalloc_flags(app, arguments);
  app.callback([&] { command = arguments; });
}

}  // namespace

Command parse_arguments(int argc, const char* const* argv) {
  CLI::App app("Plans the memory of computing graphs, and runs them.", "inlay");
  app.set_version_flag("--version", "inlay " INLAY_VERSION);
  app.require_subcommand(0, 1);
  Command command;
  PackArguments pack;
  add_pack(app, pack, command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return ShowText{app.help()};
  } catch (const CLI::CallForVersion&) {
    return ShowText{app.version() + "\n"};
  } catch (const CLI::ParseError& error) {
    fail("{} (--help shows the usage)", error.what());
  }
  if (app.get_subcommands().empty()) fail("no command was given\n{}", app.help());
  return command;
}

}  // namespace inlay::cli

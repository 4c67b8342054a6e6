#include "arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/cli11_options.h"
#include "common/shared_flags.h"
#include "inlay/core/fail.h"
#include "inlay/mem/pack.h"
#include "stray_words.h"
#include "techniques.h"

namespace inlay::cli {
namespace {

bool parse_reorder(const std::string& text) {
  if (text != "best" && text != "file") fail("'{}' is neither best nor file", text);
  return text == "best";
}

WeightEncoding parse_weights(const std::string& text) {
  if (text == "float16") return WeightEncoding::kFloat16;
  if (text == "int8") return WeightEncoding::kInt8;
  if (text != "int4") fail("'{}' is not int8, int4 or float16", text);
  return WeightEncoding::kInt4;
}

void add_state(const std::string& text, GraphOptions& options) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size())
    fail("'{}' is not OUT=IN, as in 'present.*=past.*'", text);
  const std::string input = text.substr(equals + 1);
  const auto& [output, first_input] = *options.state.emplace(text.substr(0, equals), input).first;
  if (first_input != input) fail("'{}' is given for both '{}' and '{}'", output, first_input, input);
}

void add_state_flags(CLI::App& app, GraphOptions& options) {
  const std::string group = "For models with state, such as decoders";
  add_repeated(
      app, "--state", [&](const std::string& text) { add_state(text, options); },
      "Output OUT of one run is input IN of the next, in place. A * in both\n"
      "matches alike: 'present.*=past.*'. --max gives the capacity")
      ->type_name("OUT=IN")
      ->group(group);
  app.add_flag("--float16-state", options.float16_state, "Keep float32 state as float16, which rounds it")
      ->group(group);
  add_repeated(
      app, "--last-position", [&](const std::string& name) { options.last_position.insert(name); },
      "Compute only the last position of this output, such as logits")
      ->type_name("OUTPUT")
      ->group(group);
}

void add_model_flags(CLI::App& app, ModelArguments& arguments, const std::string& model_help) {
  GraphOptions& options = arguments.options;
  app.add_option("MODEL.onnx", arguments.model, model_help)->type_name("")->required();
  add_session_flags(app, arguments);
  add_repeated(app, "--max", setting_dim_in(options.max_dims), "Plan once for every value up to N")
      ->type_name("NAME=N");
  add_repeated(app, "--min", setting_dim_in(options.min_dims), "The dim is never below N")
      ->type_name("NAME=N");
  add_repeated(app, "--multiple", setting_dim_in(options.dim_multiples),
               "The dim is a multiple of N; with --max, these two can lower the arena")
      ->type_name("NAME=N");
  add_parsed(app, "--budget", options.memory_budget, parse_size,
             "Take the fastest plan whose arena fits: 512KiB, 1.5MiB, 2GB")
      ->type_name("SIZE");
  app.add_flag("--lean", options.lean, "Take the smallest plan that costs little time");
  add_parsed(app, "--weights", options.weights, parse_weights,
             "Round large float weights to this type, which changes the results")
      ->type_name("int8|int4|float16");
  add_parsed(
      app, "--device", options.default_comp_node,
      [](const std::string& name) { return CompNode::load(name); },
      "cpu0 (default), gpu0, another of inlay devices, or the simulator sim0")
      ->type_name("NAME");
  add_state_flags(app, options);
}

void add_technique_flags(CLI::App& app, GraphOptions& options) {
  const std::string group = "To hunt a fault, or to see what a technique gains";
  add_parsed(app, "--order", options.seq_opt.enable_reorder, parse_reorder,
             "Order the operators for a small arena (default), or as the file does")
      ->type_name("best|file")
      ->group(group);
  app.add_flag_callback(
         "--no-reuse", [&] { options.seq_opt.enable_mem_reuse_alloc = false; },
         "Give every tensor its own bytes")
      ->group(group);
  add_repeated(
      app, "--disable", [&](const std::string& name) { disable_technique(name, options); },
      fmt::format("Turn off one of these:\n{}", fmt::join(technique_names(), ", ")))
      ->type_name("NAME")
      ->group(group);
}

/// The callback that makes `arguments` the command, once `app` has parsed them.
template <class Arguments>
auto choosing(const CLI::App& app, Arguments& arguments, Command& command) {
  return [&] {
    for (const char* flag : {"--max", "--min", "--multiple", "--budget", "--lean", "--weights", "--device",
                             "--order", "--no-reuse", "--disable", "--state", "--float16-state",
                             "--last-position", "--sweep", "--print-after"}) {
      const CLI::Option* option = app.get_option_no_throw(flag);
      if (option && option->count() > 0) arguments.planner_flags.emplace_back(flag);
    }
    command = arguments;
  };
}

void add_plan(CLI::App& parent, PlanArguments& arguments, Command& command) {
  CLI::App& app = *parent.add_subcommand("plan", "Show the memory that a model needs, without running it");
  add_model_flags(app, arguments, "The model, or a plan that compile has saved");
  app.add_flag("--sweep", arguments.options.sweep,
               "List the sizes that --memory and --budget can reach, and their estimated times");
  app.add_option("--html", arguments.html, "Write a page with a map of the arena")->type_name("FILE");
  app.add_option("--csv", arguments.csv, "Write the buffers with their lifetimes and offsets")
      ->type_name("FILE");
  app.add_flag("--no-advice", arguments.no_advice, "Make no further plans to say what would help");
  app.add_flag("--print", arguments.print, "Print the schedule in place of the report");
  add_repeated(app, "--print-after", appending_to(arguments.print_after),
               "Print the program after one of the planner's passes, in place of the report")
      ->type_name("PASS");
  add_technique_flags(app, arguments.options);
  app.footer(R"(Examples:
  inlay plan resnet50.onnx --dim batch=1 --dim height=224 --dim width=224
  inlay plan bert.onnx --dim batch=1 --max seq=512 --html plan.html
  inlay plan unet.onnx --dim batch=1 --sweep
  inlay plan mobilenet.onnx --dim batch=1 --budget 1MiB --json
  inlay plan mobilenet.inlay --print)");
  app.callback(choosing(app, arguments, command));
}

void add_compile(CLI::App& parent, CompileArguments& arguments, Command& command) {
  CLI::App& app =
      *parent.add_subcommand("compile", "Save an ONNX model's plan and packed weights in one file");
  add_model_flags(app, arguments, "The model");
  app.add_option("-o,--output", arguments.output, "The file to write")->type_name("FILE.inlay")->required();
  add_technique_flags(app, arguments.options);
  app.footer(R"(inlay plan, inlay run and inlay-run take the file.

Examples:
  inlay compile mobilenet.onnx --dim batch=1 --lean --output mobilenet.inlay
  inlay compile bert.onnx --dim batch=1 --max seq=512 --output bert.inlay
  inlay compile llama.onnx --dim batch=1 --max seq=512 --weights int4 --output llama.inlay)");
  app.callback(choosing(app, arguments, command));
}

void add_run(CLI::App& parent, RunArguments& arguments, Command& command) {
  CLI::App& app = *parent.add_subcommand("run", "Run a model in its planned arena");
  add_model_flags(app, arguments, "The model, or a plan that compile has saved");
  add_repeated(app, "--data", appending_to(arguments.data), "A set of input_K.pb and expected output_K.pb")
      ->type_name("DIR");
  add_run_flags(app, arguments);
  app.add_option("--profile", arguments.profile,
                 "Write a Chrome trace of the first set, and list its costliest steps")
      ->type_name("FILE");
  add_parsed(app, "--tolerance", arguments.tolerance, parse_fraction,
             "The error allowed, times an output's largest magnitude\n"
             "(default 1e-4; 1e-2 for float16, 8e-2 for bfloat16)")
      ->type_name("X");
  add_parsed(app, "--absolute-tolerance", arguments.absolute_tolerance, parse_fraction,
             "The error allowed on top of that\n"
             "(default 0; without --tolerance, 1e-3 for float16, 8e-3 for bfloat16)")
      ->type_name("X");
  add_technique_flags(app, arguments.options);
  app.footer(R"(Without --data and --input, the inputs are made up.

Examples:
  inlay run bert.onnx --dim batch=1 --dim seq=128 --repeat 20
  inlay run resnet50.onnx --input image=cat.npy --save results
  inlay run unet.onnx --input image=scan.npy --memory 256MiB
  inlay run unet.onnx --input image=scan.npy --device gpu0 --device-memory 128MiB
  inlay run bert.onnx --max batch=4 --max seq=512 --data test_data_set_0 --data test_data_set_1
  inlay run llama.onnx --state 'present.*=past.*' --max past=2048 --dim batch=1 --dim seq=1 --dim past=2000
  inlay run bert.inlay --dim seq=128)");
  app.callback(choosing(app, arguments, command));
}

void add_ops(CLI::App& parent, OpsArguments& arguments, Command& command) {
  CLI::App& app = *parent.add_subcommand("ops", "List the ONNX operators that inlay runs");
  app.add_flag("--opsets", arguments.opsets, "Show each one's first and last opset");
  app.callback([&] { command = arguments; });
}

void add_devices(CLI::App& parent, DevicesArguments& arguments, Command& command) {
  CLI::App& app = *parent.add_subcommand("devices", "List the devices, with their memory and limits");
  app.add_flag("--json", arguments.json, "Print the result as one JSON object");
  app.callback([&] { command = arguments; });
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
             "Search for at most this many steps; 3e9, a few seconds, if there is no --timeout")
      ->type_name("STEPS");
  app.add_option("--output", arguments.output, "Write the buffers with their offsets")->type_name("FILE");
  app.add_option("--html", arguments.html,
                 "Write a page with a map of the placement, also if it does not fit")
      ->type_name("FILE");
  add_parsed(app, "--threads", arguments.threads, number_between(1, mem::PackOptions::kMostThreads),
             "How many searches run side by side (default 1)")
      ->type_name("N");
  app.add_flag("--json", arguments.json, "Print the result as one JSON object");
  add_minimalloc_flags(app, arguments);
  app.footer(R"(Examples:
  inlay pack buffers.csv --output placed.csv --html placed.html
  inlay pack buffers.csv --capacity 1MiB --timeout 10s --json)");
  app.callback([&] { command = arguments; });
}

FlagsByCommand flags_of(const CLI::App& app) {
  FlagsByCommand flags;
  for (const CLI::App* command : app.get_subcommands([](const CLI::App*) { return true; })) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) flags[command->get_name()].push_back("--" + name);
    }
  }
  return flags;
}

/// Stray words come first: a mistyped flag is often why the parser found something else missing.
std::string explain(const CLI::ParseError& error, const CLI::App& app) {
  const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name();
  std::vector<std::string> words = app.remaining(/*recurse=*/true);
  std::erase(words, "--");
  if (words.empty()) return fmt::format("{}; --help shows the usage", error.what());
  return explain_stray_words(words, command, flags_of(app));
}

}  // namespace

Command parse_arguments(int argc, const char* const* argv) {
  CLI::App app("Plans the memory of computing graphs, and runs them.", "inlay");
  app.set_version_flag("--version", "inlay " INLAY_VERSION);
  app.require_subcommand(0, 1);
  keep_footers_as_written(app);
  app.footer(R"(inlay SUBCOMMAND --help lists a command's flags.

Examples:
  inlay plan model.onnx --dim batch=1 --html plan.html   How much memory, and why
  inlay run model.onnx --input image=x.npy --save out    Run in that memory
  inlay run model.onnx --dim batch=1 --memory 32MiB      Run in less
  inlay compile model.onnx --dim batch=1 -o m.inlay      Save the plan for inlay-run
  inlay pack buffers.csv --output placed.csv             Place buffers of your own)");
  Command command;
  PlanArguments plan;
  add_plan(app, plan, command);
  CompileArguments compile;
  add_compile(app, compile, command);
  RunArguments run;
  add_run(app, run, command);
  OpsArguments ops;
  add_ops(app, ops, command);
  DevicesArguments devices;
  add_devices(app, devices, command);
  PackArguments pack;
  add_pack(app, pack, command);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return ShowText{app.help()};
  } catch (const CLI::CallForVersion&) {
    return ShowText{app.version() + "\n"};
  } catch (const CLI::ParseError& error) {
    fail("{}", explain(error, app));
  }
  if (app.get_subcommands().empty()) fail("no command was given: try inlay plan MODEL.onnx, or inlay --help");
  return command;
}

}  // namespace inlay::cli

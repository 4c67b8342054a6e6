// Generates tokens greedily from a decoder with a key-value cache, as Optimum, ONNX Runtime GenAI or PyTorch
// export one, or from its saved plan. It reads the prompt's token ids from standard input and prints the new
// ones: tokenising is for another program. docs/state.md goes through it.

#include <inlay/inlay.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <iterator>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace {

using namespace inlay;

constexpr const char* kUsage = R"(usage: generate MODEL [FLAG VALUE]... < PROMPT
  --tokens N       how many to generate (64)
  --threads N      in a kernel (all cores)
  --memory MIB     the most that the process may take
  --encoded FILE   an encoder's result as .npy, for a decoder such as Whisper's
For an ONNX file:
  --context N      the most positions that the cache holds (512)
  --piece N        the most tokens of the prompt in one run (64)
  --cache-bits N   32, or 16 for a cache in float16
  --save FILE      only write the plan, to be given as MODEL later
)";

/// This program has the planner and ONNX's libraries, for which a saved plan leaves no room by itself.
constexpr size_t kPlannerBytes = 4 << 20;

struct Settings {
  std::string model;
  std::map<std::string, std::string> flags{{"--tokens", "64"},     {"--threads", "0"},   {"--memory", ""},
                                           {"--encoded", ""},      {"--context", "512"}, {"--piece", "64"},
                                           {"--cache-bits", "32"}, {"--save", ""}};

  bool has(const std::string& flag) const { return !flags.at(flag).empty(); }
  int number(const std::string& flag) const {
    const std::string& text = flags.at(flag);
    if (text.empty() || text.size() > 9 || text.find_first_not_of("0123456789") != std::string::npos)
      throw InvalidArgument(flag + " takes a whole number, not '" + text + "'");
    return std::stoi(text);
  }
  std::optional<size_t> memory_limit() const {
    return has("--memory") ? std::optional(size_t{1024} * 1024 * number("--memory")) : std::nullopt;
  }
};

/// The name of the symbol that is an input's extent.
std::string dim_of(SymbolVar input, size_t axis) { return input.node()->type().shape.at(axis).to_string(); }

Session compile(const Settings& settings, const HostTensorND& encoded) {
  const auto graph = ComputingGraph::make();
  const onnx::Model model = onnx::import_model(*graph, settings.model);
  GraphOptions& options = graph->options();
  options.fixed_dims[dim_of(model.input("input_ids"), 0)] = 1;
  options.max_dims[dim_of(model.input("input_ids"), 1)] = settings.number("--piece");
  for (const auto& [name, var] : model.inputs) {
    // A mask's extent is a dim of its own, or else a sum of two others.
    if (name == "attention_mask" && dim_of(var, 1).find(' ') == std::string::npos)
      options.max_dims[dim_of(var, 1)] = settings.number("--context");
    if (name == "encoder_hidden_states" && !encoded.empty())
      options.fixed_dims[dim_of(var, 1)] = encoded.shape().extent(1);
    if (!name.starts_with("past") || !options.state.empty()) continue;
    options.state["present.*"] = name.substr(0, name.find('.')) + ".*";
    options.max_dims[dim_of(var, 2)] = settings.number("--context");
  }
  if (options.state.empty()) throw InvalidArgument(settings.model + " has no inputs for a cache");
  options.last_position = {"logits"};
  options.float16_state = settings.number("--cache-bits") == 16;
  options.threads = settings.number("--threads");
  options.memory_limit = settings.memory_limit();
  options.for_saving = settings.has("--save");
  return graph->compile_session(model.inputs, model.outputs);
}

/// Feeds a session the inputs that decoders have. The session keeps the cache.
class Decoder {
 public:
  Decoder(Session& session, const HostTensorND& encoded) : session_(session), encoded_(encoded) {
    const auto& inputs = session.inputs();
    const auto ids = std::ranges::find(inputs, "input_ids", &Session::Port::name);
    if (ids == inputs.end()) throw InvalidArgument("the model has no input 'input_ids'");
    piece_ = static_cast<size_t>(session.max_dims().at(ids->shape.at(1).to_string()));
    // No run is longer than the cache and a piece together, so these two never grow.
    int64_t longest = 0;
    for (const auto& [name, most] : session.max_dims()) longest += most;
    ones_.assign(static_cast<size_t>(longest), 1);
    positions_.resize(ones_.size());
    std::iota(positions_.begin(), positions_.end(), 0);
  }

  /// Appends the tokens to the text so far, a piece at a time, and gives the likeliest next one.
  int64_t extend(std::span<int64_t> tokens) {
    for (size_t done = 0; done < tokens.size(); done += piece_)
      run(tokens.subspan(done, std::min(piece_, tokens.size() - done)));
    const HostTensorND logits = session_.output("logits");
    const std::span scores(logits.ptr<float>(), logits.shape().total_nr_elems());
    return std::ranges::find(scores, std::ranges::max(scores)) - scores.begin();
  }

 private:
  static HostTensorND row(int64_t* first, size_t count) {
    return HostTensorND::borrow(first, {{1, count}, dtype::Int64()});
  }

  void run(std::span<int64_t> tokens) {
    const size_t past = session_.state_length();
    bool has_past = past > 0;
    for (const Session::Port& input : session_.inputs()) {
      const std::string& name = input.name;
      if (name == "input_ids") session_.bind_input(name, row(tokens.data(), tokens.size()));
      if (name == "attention_mask") session_.bind_input(name, row(ones_.data(), past + tokens.size()));
      if (name == "position_ids") session_.bind_input(name, row(&positions_[past], tokens.size()));
      if (name == "encoder_hidden_states" && !encoded_.empty()) session_.bind_input(name, encoded_);
      if (name == "use_cache_branch")
        session_.bind_input(name, HostTensorND::borrow(&has_past, {{1}, dtype::Bool()}));
    }
    session_.run();
  }

  Session& session_;
  HostTensorND encoded_;
  size_t piece_ = 1;
  std::vector<int64_t> ones_;
  std::vector<int64_t> positions_;
};

void generate(Session& session, const HostTensorND& encoded, int count) {
  std::vector<int64_t> prompt{std::istream_iterator<int64_t>(std::cin), {}};
  if (prompt.empty() || !std::cin.eof())
    throw InvalidArgument("the prompt must be token ids, with spaces between");

  // The clock starts once the weights are loaded.
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> start;
  auto timer = session.event().register_receiver<event::CompSeqExecBeforeStart>(
      [&](const event::CompSeqExecBeforeStart&) { start = start.value_or(Clock::now()); });
  const auto elapsed_ms = [&] {
    return std::chrono::duration<double, std::milli>(Clock::now() - start.value()).count();
  };

  Decoder decoder(session, encoded);
  int64_t token = decoder.extend(prompt);
  const double prompt_ms = elapsed_ms();
  timer.reset();
  for (int i = 1; i <= count; ++i) {
    std::printf("%lld%c", static_cast<long long>(token), i < count ? ' ' : '\n');
    if (i < count) token = decoder.extend({&token, 1});
  }
  std::fprintf(stderr, "%zu tokens of prompt in %.2f ms, then %.3f ms a token, from %zu plan\n",
               prompt.size(), prompt_ms, (elapsed_ms() - prompt_ms) / std::max(count - 1, 1),
               session.plan_count());
}

void run(const Settings& settings) {
  if (settings.number("--cache-bits") != 16 && settings.number("--cache-bits") != 32)
    throw InvalidArgument("--cache-bits must be 16 or 32");
  const HostTensorND encoded =
      settings.has("--encoded") ? onnx::read_npy(settings.flags.at("--encoded")) : HostTensorND();
  Session session = Session::is_saved_plan(settings.model)
                        ? Session::load(settings.model, {.threads = settings.number("--threads"),
                                                         .memory_limit = settings.memory_limit(),
                                                         .reserved_bytes = kPlannerBytes})
                        : compile(settings, encoded);
  if (settings.has("--save")) return session.save(settings.flags.at("--save"));
  generate(session, encoded, settings.number("--tokens"));
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings{argc > 1 ? argv[1] : ""};
  bool is_understood = argc % 2 == 0 && !settings.model.starts_with("--");
  for (int i = 2; is_understood && i < argc; i += 2) {
    is_understood = settings.flags.contains(argv[i]);
    settings.flags[argv[i]] = argv[i + 1];
  }
  if (!is_understood) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  run(settings);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

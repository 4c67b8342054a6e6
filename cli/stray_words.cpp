#include "stray_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/spelling.h"

namespace inlay::cli {
namespace {

bool is_flag(const std::string& word) { return word.size() > 1 && word.starts_with('-'); }

std::vector<std::string> commands_with(const std::string& flag, const FlagsByCommand& flags) {
  std::vector<std::string> commands;
  for (const auto& [command, known] : flags) {
    if (std::ranges::count(known, flag) > 0) commands.push_back(command);
  }
  return commands;
}

/// As in "compile, plan and run".
std::string in_words(std::span<const std::string> names) {
  if (names.size() == 1) return names.front();
  return fmt::format("{} and {}", fmt::join(names.first(names.size() - 1), ", "), names.back());
}

std::string explain_flag(const std::string& flag, const std::string& command, const FlagsByCommand& flags) {
  const std::vector<std::string> owners = commands_with(flag, flags);
  if (command.empty() ? !owners.empty() : std::ranges::count(owners, command) > 0) {
    return fmt::format("{} goes after the command", flag);
  }
  if (command.empty()) {
    const std::vector<std::string> general = {"--help", "--version"};
    return fmt::format("there is no flag {}; {}", flag,
                       suggest(flag, general, "without a command there are"));
  }
  if (!owners.empty()) return fmt::format("{} is a flag of {}, not of {}", flag, in_words(owners), command);
  const std::optional<std::string> meant = likeliest(flag, flags.at(command));
  return fmt::format("{} has no flag {}; {}", command, flag,
                     meant ? fmt::format("did you mean '{}'?", *meant)
                           : fmt::format("inlay {} --help lists its flags", command));
}

std::string explain_command(const std::string& word, const FlagsByCommand& flags) {
  if (word.ends_with(".onnx") || word.ends_with(".inlay"))
    return fmt::format("a command comes first, as in: inlay plan {}", word);
  if (word.ends_with(".csv")) return fmt::format("a command comes first, as in: inlay pack {}", word);
  if (word == "help" || word == "version")
    return fmt::format("there is no command '{0}'; did you mean '--{0}'?", word);
  std::vector<std::string> commands;
  for (const auto& [command, known] : flags) commands.push_back(command);
  return fmt::format("there is no command '{}'; {}", word, suggest(word, commands, "there are"));
}

}  // namespace

std::string explain_stray_words(std::span<const std::string> words, const std::string& command,
                                const FlagsByCommand& flags) {
  const std::string& first = words.front();
  if (command.empty() && !is_flag(first)) return explain_command(first, flags);
  // An unknown flag leaves its value over too, or the word whose place that value took.
  if (const auto flag = std::ranges::find_if(words, is_flag); flag != words.end()) {
    return explain_flag(flag->substr(0, flag->find('=')), command, flags);
  }
  if (first.find('=') != std::string::npos && std::ranges::count(flags.at(command), "--dim") > 0) {
    return fmt::format("'{0}' needs a flag of its own, as in: {1} {0}", first,
                       first.ends_with(".npy") ? "--input" : "--dim");
  }
  return fmt::format("{0} has no use for '{1}'; inlay {0} --help shows the usage", command, first);
}

}  // namespace inlay::cli

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace inlay::cli {

/// Each command's flags, with their dashes.
using FlagsByCommand = std::map<std::string, std::vector<std::string>>;

/// What is wrong with words that the parser had no use for, and what may have been meant. `command` is empty
/// if the parser found none.
std::string explain_stray_words(std::span<const std::string> words, const std::string& command,
                                const FlagsByCommand& flags);

}  // namespace inlay::cli

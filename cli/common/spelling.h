#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

/// Help for someone who has mistyped a name.
namespace inlay::cli {

/// The name that `word` most likely stands for: one a few keys away, or one that starts like it.
std::optional<std::string> likeliest(std::string_view word, std::span<const std::string> names);

/// "did you mean 'batch'?" if there is such a name, and otherwise `lead` and the first few of them all.
std::string suggest(std::string_view word, std::span<const std::string> names, std::string_view lead);

}  // namespace inlay::cli

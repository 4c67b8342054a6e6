#pragma once

// Options whose values our own parsers read. Include this sparingly: CLI11 is slow to compile.

#include <CLI/CLI.hpp>

#include "common/settings.h"
#include "inlay/core/fail.h"
#include "inlay/core/quantities.h"

namespace inlay::cli {

/// `store`, with the option's name in front of its errors.
template <class Store>
std::function<void(const std::string&)> naming_errors(const std::string& name, Store store) {
  return [name, store](const std::string& text) {
    try {
      store(text);
    } catch (const InvalidArgument& error) {
      fail("{}: {}", name, error.what());
    }
  };
}

/// An option whose text `parse` reads.
template <class Value, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& name, Value& value, Parse parse,
                        const std::string& help) {
  const auto store = [&value, parse](const std::string& text) { value = parse(text); };
  return app.add_option_function<std::string>(name, naming_errors(name, store), help);
}

/// An option that may be given many times, with one value each time.
template <class Store>
CLI::Option* add_repeated(CLI::App& app, const std::string& name, Store store, const std::string& help) {
  return app.add_option(name, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each(naming_errors(name, store));
}

inline auto appending_to(std::vector<std::string>& list) {
  return [&list](const std::string& text) { list.push_back(text); };
}

inline auto setting_dim_in(DimSettings& dims) {
  return [&dims](const std::string& text) {
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos) fail("'{}' is not NAME=N", text);
    const int64_t value = parse_whole_number(text.substr(equals + 1));
    const auto& [name, first_value] = *dims.emplace(text.substr(0, equals), value).first;
    if (first_value != value) fail("'{}' is given as both {} and {}", name, first_value, value);
  };
}

inline auto number_between(int least, int most) {
  return [=](const std::string& text) { return static_cast<int>(parse_whole_number(text, least, most)); };
}

}  // namespace inlay::cli

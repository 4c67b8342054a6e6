#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace inlay::cli {

using Json = nlohmann::ordered_json;

/// One line on standard output. Bytes that are not UTF-8, as in a name from a file, are replaced.
void print_json(const Json& object);

/// One message on standard error.
void print_error(std::string_view message);

}  // namespace inlay::cli

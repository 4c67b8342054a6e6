#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "inlay/report/json.h"

namespace inlay::cli {

using report::Json;

/// One line on standard output. Bytes that are not UTF-8, as in a name from a file, are replaced.
void print_json(const Json& object);

/// One message on standard error. Of the control codes in it, only line breaks reach the terminal.
void print_error(std::string_view message);

}  // namespace inlay::cli

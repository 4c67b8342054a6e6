#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "inlay/report/json.h"

namespace inlay::cli {

using report::Json;

/// One line on standard output. Bytes that are not UTF-8, as in a name from a file, are replaced.
void print_json(const Json& object);

/// One message on standard error. Of its control codes, only line breaks before an indented line reach the
/// terminal, so that a name in it cannot pass for another message.
void print_error(std::string_view message);

/// Lines on standard output, without any control code but the line breaks.
void print_lines(std::string_view text);

/// The file and its folder: enough to tell models apart on a page, which may be passed on.
std::string short_path(const std::string& path);

}  // namespace inlay::cli

#include "output.h"

#include <fmt/core.h>

namespace inlay::cli {

void print_json(const Json& object) {
  fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_error(std::string_view message) { fmt::print(stderr, "inlay: {}\n", message); }

}  // namespace inlay::cli

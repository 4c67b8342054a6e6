#include <unistd.h>

#include <csignal>
#include <sstream>

#include "commands.h"
#include "common/output.h"
#include "common/progress.h"
#include "inlay/core/atomic_file.h"
#include "inlay/core/fail.h"
#include "inlay/mem/buffers_csv.h"
#include "inlay/report/page.h"
#include "inlay/report/wording.h"

namespace inlay::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kEffortWithoutTimeout = 3'000'000'000;

std::atomic<bool> interrupted = false;

std::string describe_height(int64_t height, int64_t lower_bound) {
  if (height == lower_bound) return fmt::format("height {}, the lower bound", height);
  const double excess = 100 * static_cast<double>(height - lower_bound) / static_cast<double>(lower_bound);
  return fmt::format("height {}, {:.3g}% above the lower bound {}", height, excess, lower_bound);
}

mem::Placement search(const std::vector<mem::Buffer>& buffers, const PackArguments& arguments) {
  const int64_t default_effort =
      arguments.timeout ? mem::PackOptions::kUnlimitedEffort : kEffortWithoutTimeout;
  mem::PackOptions options{.capacity = arguments.capacity,
                           .minimize = arguments.minimize,
                           .effort = arguments.effort.value_or(default_effort),
                           .timeout = arguments.timeout,
                           .threads = arguments.threads,
                           .stop = &interrupted};
  Progress progress("packing");
  options.progress = [&](const mem::PackProgress& state) {
    if (state.height) progress.show(describe_height(*state.height, state.lower_bound));
  };
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });
  return mem::pack(buffers, options);
}

/// A program gets the ids as they are, and a terminal as mere text.
void print_table(std::vector<mem::Buffer> buffers, std::span<const int64_t> offsets) {
  if (isatty(STDOUT_FILENO) != 0) {
    for (mem::Buffer& buffer : buffers) buffer.id = report::printable(buffer.id);
  }
  std::ostringstream table;
  mem::write_buffers_csv(table, buffers, offsets);
  fmt::print("{}", table.view());
}

void deliver(const std::vector<mem::Buffer>& buffers, const mem::Placement& placement,
             const PackArguments& arguments) {
  if (const auto fault = mem::validate(buffers, placement.offsets, placement.height)) {
    fail<InternalError>("the placement is not valid: {}", *fault);
  }
  if (arguments.announce_validation) fmt::print(stderr, "PASS\n");
  if (arguments.output) {
    write_file_atomically(*arguments.output, [&](std::ostream& out) {
      mem::write_buffers_csv(out, buffers, placement.offsets);
    });
  }
  if (arguments.print_solution && !arguments.json) print_table(buffers, placement.offsets);
}

std::string why_not(const mem::Placement& placement, const PackArguments& arguments) {
  if (placement.status == mem::PackStatus::kInfeasible) return "cannot fit: " + placement.reason;
  if (interrupted) return "interrupted: " + placement.reason;
  return fmt::format(
      "ran out of time: {}; {}", placement.reason,
      arguments.timeout ? "a longer --timeout may help" : "--timeout lets it search for longer");
}

Json to_json(const mem::Placement& placement, size_t buffers, double seconds,
             const PackArguments& arguments) {
  Json object = {{"status", to_string(placement.status)},
                 {"height", placement.fits() ? Json(placement.height) : Json()},
                 {"lower_bound", placement.lower_bound},
                 {"seconds", seconds},
                 {"buffers", buffers}};
  if (!placement.fits()) object["reason"] = placement.reason;
  if (!placement.fits() && !placement.offsets.empty()) object["needed_bytes"] = placement.height;
  if (placement.fits() && arguments.print_solution) object["offsets"] = placement.offsets;
  return object;
}

}  // namespace

ExitStatus run(const PackArguments& arguments) {
  const std::vector<mem::Buffer> buffers = mem::read_buffers_csv(arguments.input);
  for (const auto& file : {arguments.output, arguments.html}) {
    if (file) check_writable(*file);
  }
  const Clock::time_point start = Clock::now();
  const mem::Placement placement = search(buffers, arguments);
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();

  // Where pins collide there is nothing to draw.
  if (arguments.html && placement.offsets.size() == buffers.size()) {
    write_file_atomically(*arguments.html, [&](std::ostream& out) {
      report::write_html(out, buffers, placement, short_path(arguments.input), arguments.capacity);
    });
  }
  if (placement.fits()) {
    deliver(buffers, placement, arguments);
  } else {
    print_error(why_not(placement, arguments));
  }
  if (arguments.json) {
    print_json(to_json(placement, buffers.size(), seconds, arguments));
  } else if (placement.fits()) {
    // A printed table has standard output to itself.
    fmt::print(arguments.print_solution ? stderr : stdout, "{}: {} ({}, {:.3f} s)\n",
               to_string(placement.status), describe_height(placement.height, placement.lower_bound),
               report::count_of(buffers.size(), "buffer"), seconds);
  }
  return placement.fits() ? ExitStatus::kDone : ExitStatus::kNo;
}

}  // namespace inlay::cli

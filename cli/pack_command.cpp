#include <unistd.h>

#include <csignal>
#include <sstream>

#include "commands.h"
#include "inlay/core/atomic_file.h"
#include "inlay/core/fail.h"
#include "inlay/mem/buffers_csv.h"
#include "output.h"

namespace inlay::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kEffortWithoutTimeout = 3'000'000'000;

std::atomic<bool> interrupted = false;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::string describe_height(int64_t height, int64_t lower_bound) {
  if (height == lower_bound) return fmt::format("height {}, the lower bound", height);
  const double excess = 100 * static_cast<double>(height - lower_bound) / static_cast<double>(lower_bound);
  return fmt::format("height {}, {:.3g}% above the lower bound {}", height, excess, lower_bound);
}

/// One line on the terminal, rewritten in place and erased at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (next_update_ > 0) std::fputs(kErase, stderr);
  }

  void show(const mem::PackProgress& progress) {
    const double seconds = seconds_since(start_);
    if (seconds < next_update_) return;
    next_update_ = seconds + kSecondsBetweenUpdates;
    fmt::print(stderr, "{}{:.1f} s: {}", kErase, seconds,
               progress.height ? describe_height(*progress.height, progress.lower_bound) : "packing");
  }

 private:
  static constexpr const char* kErase = "\r\033[K";
  static constexpr double kSecondsBetweenUpdates = 0.1;

  Clock::time_point start_ = Clock::now();
  double next_update_ = 0;
};

mem::Placement search(const std::vector<mem::Buffer>& buffers, const PackArguments& arguments) {
  const int64_t default_effort =
      arguments.timeout ? mem::PackOptions::kUnlimitedEffort : kEffortWithoutTimeout;
  mem::PackOptions options{.capacity = arguments.capacity,
                           .minimize = arguments.minimize,
                           .effort = arguments.effort.value_or(default_effort),
                           .timeout = arguments.timeout,
                           .threads = arguments.threads,
                           .stop = &interrupted};
  ProgressLine line;
  if (isatty(STDERR_FILENO) != 0)
    options.progress = [&](const mem::PackProgress& progress) { line.show(progress); };
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });
  return mem::pack(buffers, options);
}

void deliver(const std::vector<mem::Buffer>& buffers, const mem::Placement& placement,
             const PackArguments& arguments) {
  if (const auto fault = mem::validate(buffers, placement.offsets, placement.height)) {
    fail<InternalError>("the placement is not valid: {}", *fault);
  }
  if (arguments.announce_validation) fmt::print(stderr, "PASS\n");
  const auto write = [&](std::ostream& out) { mem::write_buffers_csv(out, buffers, placement.offsets); };
  if (arguments.output) write_file_atomically(*arguments.output, write);
  if (arguments.print_solution && !arguments.json) {
    std::ostringstream table;
    write(table);
    fmt::print("{}", table.view());
  }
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
  if (arguments.output) check_writable(*arguments.output);
  const Clock::time_point start = Clock::now();
  const mem::Placement placement = search(buffers, arguments);
  const double seconds = seconds_since(start);

  if (placement.fits()) {
    deliver(buffers, placement, arguments);
  } else {
    print_error(why_not(placement, arguments));
  }
  if (arguments.json) {
    print_json(to_json(placement, buffers.size(), seconds, arguments));
  } else if (placement.fits()) {
    // A printed table has standard output to itself.
    fmt::print(arguments.print_solution ? stderr : stdout, "{}: {} ({} buffers, {:.3f} s)\n",
               to_string(placement.status), describe_height(placement.height, placement.lower_bound),
               buffers.size(), seconds);
  }
  return placement.fits() ? ExitStatus::kDone : ExitStatus::kNo;
}

}  // namespace inlay::cli

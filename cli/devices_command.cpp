#include <fmt/format.h>

#include "commands.h"
#include "common/output.h"
#include "inlay/core/error.h"
#include "inlay/core/threads.h"
#include "inlay/opencl/devices.h"
#include "inlay/report/wording.h"

namespace inlay::cli {
namespace {

Json describe(const opencl::DeviceInfo& device) {
  return {{"name", device.name},
          {"alias", device.alias.empty() ? Json() : Json(device.alias)},
          {"product", device.product},
          {"platform", device.platform},
          {"version", device.version},
          {"memory_bytes", device.memory},
          {"largest_buffer_bytes", device.largest_buffer},
          {"local_memory_bytes", device.local_memory},
          {"largest_work_group", device.largest_work_group},
          {"compute_units", device.compute_units}};
}

void print(const opencl::DeviceInfo& device) {
  using report::printable, report::rounded_bytes;
  fmt::print("{:<9}{}{}\n", device.name, printable(device.product),
             device.alias.empty() ? "" : fmt::format(" (also {})", device.alias));
  fmt::print("{:<9}{}, {}\n", "", printable(device.platform), printable(device.version));
  fmt::print("{:<9}{} of memory, at most {} in one buffer\n", "", rounded_bytes(device.memory),
             rounded_bytes(device.largest_buffer));
  fmt::print("{:<9}{}; work-groups of up to {} items, with {} of local memory\n", "",
             report::count_of(device.compute_units, "compute unit"), device.largest_work_group,
             rounded_bytes(device.local_memory));
}

}  // namespace

ExitStatus run(const DevicesArguments& arguments) {
  std::vector<opencl::DeviceInfo> devices;
  std::string why_none;
  try {
    devices = opencl::list_devices();
  } catch (const Error& error) {
    why_none = error.what();
  }
  const int threads = default_thread_count();
  if (arguments.json) {
    Json object{{"devices", Json::array({Json{{"name", "cpu0"}, {"threads", threads}}})}};
    for (const opencl::DeviceInfo& device : devices) object["devices"].push_back(describe(device));
    if (devices.empty()) object["note"] = why_none;
    print_json(object);
    return ExitStatus::kDone;
  }
  fmt::print("{:<9}the host, with {}\n", "cpu0", report::count_of(static_cast<size_t>(threads), "thread"));
  for (const opencl::DeviceInfo& device : devices) print(device);
  if (devices.empty()) fmt::print("Note: {}\n", report::printable(why_none));
  return ExitStatus::kDone;
}

}  // namespace inlay::cli

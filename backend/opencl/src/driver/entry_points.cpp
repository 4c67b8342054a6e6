// How core and the tests reach a device.

#include "driver/queue.h"
#include "inlay/core/fail.h"

namespace inlay::opencl {
namespace {

size_t index_of(std::string_view name) {
  const std::vector<DeviceInfo> devices = list_devices();
  std::string known;
  for (size_t index = 0; index < devices.size(); ++index) {
    const DeviceInfo& device = devices[index];
    if (device.name == name || device.alias == name) return index;
    known += fmt::format("{}{} ({}{})", index == 0 ? "" : ", ", device.name, device.product,
                         device.alias.empty() ? ", no GPU" : ", also " + device.alias);
  }
  fail<Unsupported>("the OpenCL devices are {}", known);
}

}  // namespace

std::shared_ptr<Accelerator> open_device(const Api& api, size_t index) {
  return std::make_shared<Queue>(std::make_shared<Context>(api, find_devices(api).at(index)));
}

}  // namespace inlay::opencl

extern "C" const inlay::AcceleratorDriver inlay_opencl_driver = {
    [](std::string_view alias) { return inlay::opencl::list_devices()[inlay::opencl::index_of(alias)].name; },
    [](std::string_view name) {
      using namespace inlay::opencl;
      return open_device(Api::system(), index_of(name));
    }};

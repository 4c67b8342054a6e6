// All that there is of this layer in a build that did not find OpenCL's headers.

#include "inlay/core/accelerator.h"
#include "inlay/core/fail.h"
#include "inlay/opencl/devices.h"

namespace inlay::opencl {
namespace {

[[noreturn]] void refuse() {
  fail<Unsupported>("this build of inlay has no OpenCL devices; install opencl-c-headers and build it again");
}

}  // namespace

std::vector<DeviceInfo> list_devices() { refuse(); }

}  // namespace inlay::opencl

extern "C" const inlay::AcceleratorDriver inlay_opencl_driver = {
    [](std::string_view) -> std::string { inlay::opencl::refuse(); },
    [](std::string_view) -> std::shared_ptr<inlay::Accelerator> { inlay::opencl::refuse(); }};

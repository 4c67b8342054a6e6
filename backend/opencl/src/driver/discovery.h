#pragma once

#include <vector>

#include "inlay/opencl/api.h"
#include "inlay/opencl/devices.h"

namespace inlay::opencl {

struct FoundDevice {
  DeviceInfo info;
  cl_platform_id platform;
  cl_device_id id;
  cl_device_fp_config float_abilities;
};

/// Those of OpenCL 1.2 or later that can compile, in the loader's order. Throws if there is none.
std::vector<FoundDevice> find_devices(const Api& api);

}  // namespace inlay::opencl

#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace inlay::opencl {

/// What a driver says of a device. Sizes are in bytes.
struct DeviceInfo {
  /// Of its comp node, such as "opencl0".
  std::string name;
  /// Such as "gpu0". Empty unless it is a GPU.
  std::string alias;
  std::string product;
  std::string platform;
  std::string version;
  size_t memory = 0;
  size_t largest_buffer = 0;
  size_t local_memory = 0;
  size_t largest_work_group = 0;
  size_t compute_units = 0;
};

/// Throws `Unsupported`, with the cause, if there is none.
std::vector<DeviceInfo> list_devices();

}  // namespace inlay::opencl

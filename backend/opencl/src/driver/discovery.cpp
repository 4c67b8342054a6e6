#include "driver/discovery.h"

#include "driver/status.h"
#include "inlay/core/fail.h"

namespace inlay::opencl {
namespace {

constexpr std::string_view kDriver = "the OpenCL driver";

/// `get` is a call such as `clGetDeviceInfo`.
template <class Get, class Object>
std::string text_of(Get get, Object object, cl_uint property) {
  size_t size = 0;
  check_status(get(object, property, 0, nullptr, &size), kDriver, "describe a device");
  std::vector<char> text(size + 1);
  check_status(get(object, property, size, text.data(), nullptr), kDriver, "describe a device");
  return text.data();
}

template <class T>
T number_of(const Api& api, cl_device_id device, cl_device_info property) {
  T value{};
  check_status(api.get_device_info(device, property, sizeof value, &value, nullptr), kDriver,
               "describe a device");
  return value;
}

/// A loader without drivers, and a driver without devices, both answer with an error.
template <class Id, class List>
std::vector<Id> list_ids(const List& list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  check_status(list(count, ids.data(), nullptr), kDriver, "list the devices");
  return ids;
}

bool is_usable(const Api& api, cl_device_id id) {
  const std::string version = text_of(api.get_device_info, id, CL_DEVICE_VERSION);
  return !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1") &&
         number_of<cl_bool>(api, id, CL_DEVICE_AVAILABLE) &&
         number_of<cl_bool>(api, id, CL_DEVICE_COMPILER_AVAILABLE) &&
         number_of<cl_bool>(api, id, CL_DEVICE_ENDIAN_LITTLE);
}

}  // namespace

std::vector<FoundDevice> find_devices(const Api& api) {
  expect_no_fork();
  std::vector<FoundDevice> found;
  size_t gpus = 0;
  for (cl_platform_id platform : list_ids<cl_platform_id>(api.get_platform_ids)) {
    for (cl_device_id id : list_ids<cl_device_id>([&](cl_uint count, cl_device_id* ids, cl_uint* total) {
           return api.get_device_ids(platform, CL_DEVICE_TYPE_ALL, count, ids, total);
         })) {
      if (!is_usable(api, id)) continue;
      const bool is_gpu = (number_of<cl_device_type>(api, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
      found.push_back({{.name = fmt::format("opencl{}", found.size()),
                        .alias = is_gpu ? fmt::format("gpu{}", gpus++) : "",
                        .product = text_of(api.get_device_info, id, CL_DEVICE_NAME),
                        .platform = text_of(api.get_platform_info, platform, CL_PLATFORM_NAME),
                        .version = text_of(api.get_device_info, id, CL_DEVICE_VERSION),
                        .memory = number_of<cl_ulong>(api, id, CL_DEVICE_GLOBAL_MEM_SIZE),
                        .largest_buffer = number_of<cl_ulong>(api, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                        .local_memory = number_of<cl_ulong>(api, id, CL_DEVICE_LOCAL_MEM_SIZE),
                        .largest_work_group = number_of<size_t>(api, id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                        .compute_units = number_of<cl_uint>(api, id, CL_DEVICE_MAX_COMPUTE_UNITS)},
                       platform,
                       id,
                       number_of<cl_device_fp_config>(api, id, CL_DEVICE_SINGLE_FP_CONFIG)});
    }
  }
  if (found.empty()) {
    fail<Unsupported>(
        "there is no OpenCL device, since no driver offers one of OpenCL 1.2 or later; install your GPU's "
        "driver, "
        "or pocl-opencl-icd for the CPU");
  }
  return found;
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> all;
  for (FoundDevice& device : find_devices(Api::system())) all.push_back(std::move(device.info));
  return all;
}

}  // namespace inlay::opencl

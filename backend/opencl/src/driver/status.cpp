#include "driver/status.h"

#include <unistd.h>

#include "inlay/core/fail.h"

namespace inlay::opencl {
namespace {

std::string_view explain(cl_int status) {
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return "the device is out of memory; other programs may hold some, so give inlay a lower limit on it";
    case CL_OUT_OF_HOST_MEMORY: return "the driver is out of the host's memory";
    case CL_DEVICE_NOT_AVAILABLE: return "the device is lost or in exclusive use";
    case CL_OUT_OF_RESOURCES: return "the device is lost or out of resources";
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case CL_INVALID_COMMAND_QUEUE: return "earlier work has failed, and the device may be lost";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_INVALID_WORK_GROUP_SIZE: return "the device takes too few items in a work-group";
    default: return "the driver refused";
  }
}

}  // namespace

bool is_forked() {
  static const pid_t kFirst = getpid();
  return getpid() != kFirst;
}

void expect_no_fork() {
  if (is_forked())
    fail<Unsupported>("OpenCL was used before this process was forked, and its drivers do not survive that");
}

void check_status(cl_int status, std::string_view device, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const std::string message =
      fmt::format("{} failed to {}: {} (OpenCL's error {})", device, action, explain(status), status);
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    throw NotEnoughMemory(message, 0);
  throw DeviceError(message);
}

}  // namespace inlay::opencl

#pragma once

#include <memory>
#include <string_view>
#include <type_traits>

#include "inlay/opencl/api.h"

namespace inlay::opencl {

/// Throws unless a call has succeeded: `NotEnoughMemory` if memory ran out, and otherwise `DeviceError`.
/// `action` completes "opencl0 failed to".
void check_status(cl_int status, std::string_view device, std::string_view action);

/// Whether this process is a child of the one that first used a driver, and so has none of that driver's
/// threads.
bool is_forked();
void expect_no_fork();

/// Owns one of OpenCL's objects.
template <class Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, cl_int(CL_API_CALL*)(Object)>;

}  // namespace inlay::opencl

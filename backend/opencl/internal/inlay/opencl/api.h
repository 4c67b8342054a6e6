#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>

#include "inlay/core/accelerator.h"

namespace inlay::opencl {

/// The calls of OpenCL 1.2 that inlay makes. It is not linked to them, so it also runs without a driver.
struct Api {
  /// From the system's loader of drivers. Throws `Unsupported` if there is none.
  static const Api& system();

  decltype(&clGetPlatformIDs) get_platform_ids;
  decltype(&clGetPlatformInfo) get_platform_info;
  decltype(&clGetDeviceIDs) get_device_ids;
  decltype(&clGetDeviceInfo) get_device_info;
  decltype(&clCreateContext) create_context;
  decltype(&clReleaseContext) release_context;
  decltype(&clCreateCommandQueue) create_command_queue;
  decltype(&clReleaseCommandQueue) release_command_queue;
  decltype(&clCreateBuffer) create_buffer;
  decltype(&clReleaseMemObject) release_mem_object;
  decltype(&clCreateProgramWithSource) create_program_with_source;
  decltype(&clBuildProgram) build_program;
  decltype(&clGetProgramBuildInfo) get_program_build_info;
  decltype(&clReleaseProgram) release_program;
  decltype(&clCreateKernel) create_kernel;
  decltype(&clReleaseKernel) release_kernel;
  decltype(&clSetKernelArg) set_kernel_arg;
  decltype(&clEnqueueNDRangeKernel) enqueue_nd_range_kernel;
  decltype(&clEnqueueReadBuffer) enqueue_read_buffer;
  decltype(&clEnqueueWriteBuffer) enqueue_write_buffer;
  decltype(&clEnqueueMarkerWithWaitList) enqueue_marker_with_wait_list;
  decltype(&clEnqueueBarrierWithWaitList) enqueue_barrier_with_wait_list;
  decltype(&clGetEventInfo) get_event_info;
  decltype(&clWaitForEvents) wait_for_events;
  decltype(&clReleaseEvent) release_event;
  decltype(&clFlush) flush;
  decltype(&clFinish) finish;
};

/// The device that `list_devices` has at this index, reached through `api`, which must outlast it.
std::shared_ptr<Accelerator> open_device(const Api& api, size_t index);

}  // namespace inlay::opencl

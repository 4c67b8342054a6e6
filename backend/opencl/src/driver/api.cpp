#include "inlay/opencl/api.h"

#include <dlfcn.h>

#include "inlay/core/fail.h"

namespace inlay::opencl {
namespace {

Api load_api() {
  if (!dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL)) {
    fail<Unsupported>(
        "there is no OpenCL device, since the loader of drivers is missing ({}); install ocl-icd-libopencl1 "
        "and "
        "a driver, such as your GPU's or pocl-opencl-icd",
        dlerror());
  }
  // By the global scope, as if it were linked, so that preloaded tools such as Oclgrind take its place.
  const auto find = []<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
    if (!function) fail<Unsupported>("libOpenCL.so.1 lacks {}; inlay needs OpenCL 1.2", name);
  };
  Api api{};
  find(api.get_platform_ids, "clGetPlatformIDs");
  find(api.get_platform_info, "clGetPlatformInfo");
  find(api.get_device_ids, "clGetDeviceIDs");
  find(api.get_device_info, "clGetDeviceInfo");
  find(api.create_context, "clCreateContext");
  find(api.release_context, "clReleaseContext");
  find(api.create_command_queue, "clCreateCommandQueue");
  find(api.release_command_queue, "clReleaseCommandQueue");
  find(api.create_buffer, "clCreateBuffer");
  find(api.release_mem_object, "clReleaseMemObject");
  find(api.create_program_with_source, "clCreateProgramWithSource");
  find(api.build_program, "clBuildProgram");
  find(api.get_program_build_info, "clGetProgramBuildInfo");
  find(api.release_program, "clReleaseProgram");
  find(api.create_kernel, "clCreateKernel");
  find(api.release_kernel, "clReleaseKernel");
  find(api.set_kernel_arg, "clSetKernelArg");
  find(api.enqueue_nd_range_kernel, "clEnqueueNDRangeKernel");
  find(api.enqueue_read_buffer, "clEnqueueReadBuffer");
  find(api.enqueue_write_buffer, "clEnqueueWriteBuffer");
  find(api.enqueue_marker_with_wait_list, "clEnqueueMarkerWithWaitList");
  find(api.enqueue_barrier_with_wait_list, "clEnqueueBarrierWithWaitList");
  find(api.get_event_info, "clGetEventInfo");
  find(api.wait_for_events, "clWaitForEvents");
  find(api.release_event, "clReleaseEvent");
  find(api.flush, "clFlush");
  find(api.finish, "clFinish");
  return api;
}

}  // namespace

const Api& Api::system() {
  static const Api kApi = load_api();
  return kApi;
}

}  // namespace inlay::opencl

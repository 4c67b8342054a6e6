#include "inlay/opencl/api.h"

#include <dlfcn.h>

#include <array>
#include <mutex>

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

const Api& loaded_api() {
  static const Api kApi = load_api();
  return kApi;
}

/// Oclgrind runs kernels inside whichever call waits for them, and aborts if two threads do so at once.
bool needs_one_call_at_a_time(const Api& api) {
  cl_platform_id platform = nullptr;
  std::array<char, 256> name{};
  return api.get_platform_ids(1, &platform, nullptr) == CL_SUCCESS &&
         api.get_platform_info(platform, CL_PLATFORM_NAME, name.size() - 1, name.data(), nullptr) ==
             CL_SUCCESS &&
         std::string_view(name.data()) == "Oclgrind";
}

std::mutex call_mutex;

template <auto... kCalls>
Api with_lock_around(Api api) {
  const auto wrap = [&]<auto kCall>() {
    api.*kCall = [](auto... arguments) {
      const std::lock_guard lock(call_mutex);
      return (loaded_api().*kCall)(arguments...);
    };
  };
  (wrap.template operator()<kCalls>(), ...);
  return api;
}

Api choose_api() {
  if (!needs_one_call_at_a_time(loaded_api())) return loaded_api();
  return with_lock_around<
      &Api::create_command_queue, &Api::create_buffer, &Api::release_mem_object, &Api::build_program,
      &Api::create_kernel, &Api::set_kernel_arg, &Api::enqueue_nd_range_kernel, &Api::enqueue_read_buffer,
      &Api::enqueue_write_buffer, &Api::enqueue_marker_with_wait_list, &Api::enqueue_barrier_with_wait_list,
      &Api::get_event_info, &Api::wait_for_events, &Api::release_event, &Api::flush, &Api::finish>(
      loaded_api());
}

}  // namespace

const Api& Api::system() {
  static const Api kApi = choose_api();
  return kApi;
}

}  // namespace inlay::opencl

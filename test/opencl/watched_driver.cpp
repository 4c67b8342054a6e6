#include "opencl/watched_driver.h"

#include <algorithm>
#include <memory>

#include "inlay/opencl/devices.h"

namespace inlay::test {
namespace {

using opencl::Api;

std::unique_ptr<WatchedDriver::Calls> record;

void note_wait() {
  const std::lock_guard lock(record->mutex);
  record->waits.push_back(record->launches);
}

void watch_memory(Api& api) {
  api.get_device_info = [](cl_device_id id, cl_device_info what, size_t size, void* value, size_t* needed) {
    const cl_int status = Api::system().get_device_info(id, what, size, value, needed);
    if (what == CL_DEVICE_GLOBAL_MEM_SIZE && record->memory > 0)
      *static_cast<cl_ulong*>(value) = record->memory;
    if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && record->most_in_one_buffer > 0)
      *static_cast<cl_ulong*>(value) = record->most_in_one_buffer;
    return status;
  };
  api.create_buffer = [](cl_context context, cl_mem_flags flags, size_t size, void* host,
                         cl_int* status) -> cl_mem {
    *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (record->refuses_buffers) return nullptr;
    cl_mem buffer = Api::system().create_buffer(context, flags, size, host, status);
    const std::lock_guard lock(record->mutex);
    record->buffers[buffer] = size;
    record->peak_bytes = std::max(record->peak_bytes, record->live_bytes += size);
    record->largest_buffer = std::max(record->largest_buffer, size);
    ++record->buffers_made;
    return buffer;
  };
  api.release_mem_object = [](cl_mem buffer) {
    const std::lock_guard lock(record->mutex);
    if (const auto entry = record->buffers.extract(buffer)) record->live_bytes -= entry.mapped();
    return Api::system().release_mem_object(buffer);
  };
}

void watch_work(Api& api) {
  api.create_program_with_source = [](cl_context context, cl_uint count, const char** texts,
                                      const size_t* sizes, cl_int* status) {
    const char* spoiled = "kernel void broken() { no_such_name; }";
    ++record->builds;
    return Api::system().create_program_with_source(context, count, record->spoils_sources ? &spoiled : texts,
                                                    sizes, status);
  };
  api.enqueue_nd_range_kernel = [](auto... arguments) {
    ++record->launches;
    return record->is_lost ? CL_OUT_OF_RESOURCES : Api::system().enqueue_nd_range_kernel(arguments...);
  };
  api.enqueue_barrier_with_wait_list = [](auto... arguments) {
    ++record->barriers;
    return Api::system().enqueue_barrier_with_wait_list(arguments...);
  };
  api.enqueue_marker_with_wait_list = [](auto... arguments) {
    return record->is_lost ? CL_OUT_OF_RESOURCES : Api::system().enqueue_marker_with_wait_list(arguments...);
  };
  api.enqueue_write_buffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                size_t size, auto... others) {
    if (blocks) {
      note_wait();
    } else {
      const std::lock_guard lock(record->mutex);
      record->uploaded_bytes[queue] += size;
    }
    return Api::system().enqueue_write_buffer(queue, buffer, blocks, offset, size, others...);
  };
  api.enqueue_read_buffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocks, auto... others) {
    if (blocks) note_wait();
    return Api::system().enqueue_read_buffer(queue, buffer, blocks, others...);
  };
  api.wait_for_events = [](auto... arguments) {
    note_wait();
    return Api::system().wait_for_events(arguments...);
  };
  api.finish = [](cl_command_queue queue) {
    note_wait();
    const cl_int status = Api::system().finish(queue);
    return record->is_lost ? CL_OUT_OF_RESOURCES : status;
  };
}

}  // namespace

void WatchedDriver::SetUp() {
  SKIP_WITHOUT_OPENCL();
  record = std::make_unique<Calls>();
}

WatchedDriver::Calls& WatchedDriver::calls() { return *record; }

CompNode WatchedDriver::open() {
  static const Api kApi = [] {
    Api api = Api::system();
    watch_memory(api);
    watch_work(api);
    return api;
  }();
  static int count = 0;
  const std::vector<opencl::DeviceInfo> devices = opencl::list_devices();
  const auto tested = std::ranges::find(devices, opencl_node().to_string(), &opencl::DeviceInfo::name);
  return CompNode::add("watched" + std::to_string(count++),
                       opencl::open_device(kApi, static_cast<size_t>(tested - devices.begin())));
}

}  // namespace inlay::test

#include "driver/context.h"

#include "inlay/core/fail.h"

namespace inlay::opencl {

Context::Context(const Api& api, FoundDevice device)
    : api_(api),
      device_(std::move(device)),
      handle_(make_context()),
      memory_(api, handle_.get(), info().name, info().memory, largest_buffer()),
      faults_(static_cast<std::byte*>(memory_.allocate(kFaultBytes, alignof(Fault)))) {
  if (!faults_) check(CL_MEM_OBJECT_ALLOCATION_FAILURE, "start");
}

Handle<cl_context> Context::make_context() const {
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              reinterpret_cast<cl_context_properties>(device_.platform), 0};
  cl_int status = CL_SUCCESS;
  Handle<cl_context> made(api_.create_context(properties, 1, &device_.id, nullptr, nullptr, &status),
                          api_.release_context);
  check(status, "start");
  return made;
}

size_t Context::largest_buffer() const {
  constexpr size_t kPage = 4096;
  return std::max(info().largest_buffer / kPage, size_t{1}) * kPage;
}

Memory& Context::memory() {
  expect_no_fork();
  return memory_;
}

Handle<cl_command_queue> Context::make_queue() {
  expect_no_fork();
  cl_int status = CL_SUCCESS;
  Handle<cl_command_queue> made(api_.create_command_queue(handle_.get(), device_.id, 0, &status),
                                api_.release_command_queue);
  check(status, "make a queue");
  return made;
}

std::byte* Context::take_fault() {
  constexpr size_t kMostQueues = kFaultBytes / sizeof(Fault);
  const size_t number = queue_count_++;
  if (number >= kMostQueues) fail("{} can have at most {} streams", info().name, kMostQueues);
  return faults_ + number * sizeof(Fault);
}

Program& Context::program(const std::string& source) {
  expect_no_fork();
  const std::lock_guard lock(programs_mutex_);
  const auto known = programs_.find(source);
  return (known != programs_.end() ? known : programs_.try_emplace(source, build(source)).first)->second;
}

Handle<cl_program> Context::build(const std::string& source) const {
  const char* text = source.c_str();
  cl_int status = CL_SUCCESS;
  Handle<cl_program> made(api_.create_program_with_source(handle_.get(), 1, &text, nullptr, &status),
                          api_.release_program);
  check(status, "build a kernel");
  std::string options = "-cl-std=CL1.2 -w";
  if ((device_.float_abilities & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  if ((device_.float_abilities & CL_FP_FMA) != 0) options += " -DHAS_FMA";
  status = api_.build_program(made.get(), 1, &device_.id, options.c_str(), nullptr, nullptr);
  if (status != CL_BUILD_PROGRAM_FAILURE) {
    check(status, "build a kernel");
    return made;
  }
  size_t size = 0;
  api_.get_program_build_info(made.get(), device_.id, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::vector<char> log(size + 1);
  api_.get_program_build_info(made.get(), device_.id, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  fail<DeviceError>("{} failed to build a kernel. Its compiler says:\n{:.2000}", info().name, log.data());
}

}  // namespace inlay::opencl

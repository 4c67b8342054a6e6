#include "launch/launch.h"

#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::opencl {
namespace {

constexpr size_t kMostNumbers = 2 + kMostSlots + kMostAxes * (1 + kMostSlots);

// GPUs work out 64-bit indices several times more slowly.
cl_int narrowed(int64_t value) {
  if (!std::in_range<cl_int>(value))
    fail<Unsupported>("OpenCL kernels count elements in 32 bits, and {} is too many", value);
  return static_cast<cl_int>(value);
}

}  // namespace

bool is_short_for_an_item(const Dim& count) {
  constexpr int64_t kMostInTurn = 1 << 17;
  return upper_bound({&count, 1}, BoundMethod::kInterval).value_or(0) <= kMostInTurn;
}

Launch::Launch(const Compiled& compiled, const char* kernel)
    : compiled_(compiled), context_(compiled.queue.context()), lock_(compiled.program.mutex) {
  auto& kernels = compiled.program.kernels;
  auto known = kernels.find(std::string_view(kernel));
  if (known == kernels.end()) {
    cl_int status = CL_SUCCESS;
    Handle<cl_kernel> made(context_.api().create_kernel(compiled.program.handle.get(), kernel, &status),
                           context_.api().release_kernel);
    context_.check(status, "build a kernel");
    known = kernels.emplace(kernel, std::move(made)).first;
  }
  kernel_ = known->second.get();
}

Launch& Launch::bytes(const void* data, size_t size) {
  context_.check(context_.api().set_kernel_arg(kernel_, next_++, size, data), "take a kernel's argument");
  return *this;
}

Launch& Launch::place(cl_mem buffer, size_t offset) {
  return bytes(static_cast<const void*>(&buffer), sizeof(cl_mem)).value(cl_ulong{offset});
}

Launch& Launch::tensor(const TensorND& tensor) {
  if (tensor.empty()) return place(compiled_.queue.any_buffer(), 0);
  const TensorLayout::Span span = tensor.layout().span();
  narrowed(static_cast<int64_t>(span.dist_byte() / tensor.dtype().size()));
  const Memory::Place lowest = context_.memory().find(tensor.raw_ptr() + span.low_byte);
  if (span.dist_byte() > lowest.room) {
    throw NotEnoughMemory(
        fmt::format("a tensor of {} bytes does not fit one buffer of {}, which has at most {}",
                    span.dist_byte(), context_.info().name, context_.largest_buffer()),
        span.dist_byte());
  }
  return place(lowest.buffer, lowest.offset + static_cast<size_t>(-span.low_byte));
}

Launch& Launch::tensors(std::span<const DeviceTensorND* const> list) {
  for (const DeviceTensorND* each : list) tensor(*each);
  return *this;
}

Launch& Launch::fault() {
  const Memory::Place watched = compiled_.queue.watch_fault();
  return place(watched.buffer, watched.offset);
}

Launch& Launch::numbers(std::span<const int64_t> values) {
  boost::container::static_vector<cl_int, kMostNumbers> narrow;
  for (const int64_t each : values) narrow.push_back(narrowed(each));
  return bytes(narrow.data(), narrow.size() * sizeof(cl_int));
}

Launch& Launch::walk(const Walk& walk) {
  if (walk.axes.size() > compiled_.axes) fail<InternalError>("a kernel's walk has too many axes");
  boost::container::static_vector<int64_t, kMostNumbers> all{walk.count(), std::ssize(walk.axes)};
  const auto append = [&](const Slots& values) {
    all.insert(all.end(), values.begin(), values.begin() + static_cast<ptrdiff_t>(compiled_.slots));
  };
  append(walk.origin);
  for (size_t level = 0; level < compiled_.axes; ++level) {
    const Axis axis = level < walk.axes.size() ? walk.axes[walk.axes.size() - 1 - level] : Axis();
    all.push_back(axis.extent);
    append(axis.steps);
  }
  return numbers({all.data(), all.size()});
}

void Launch::over_groups(int64_t count) {
  if (count > 0) compiled_.queue.launch(kernel_, static_cast<size_t>(count * kGroupItems), kGroupItems);
}

}  // namespace inlay::opencl

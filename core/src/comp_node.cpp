#include "inlay/core/comp_node.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "inlay/core/accelerator.h"
#include "inlay/core/fail.h"
#include "inlay/core/fork.h"
#include "inlay/core/kernel.h"
#include "inlay/core/simulator.h"

// g++ tells of AddressSanitizer by a macro, and clang by a feature.
#if defined(__SANITIZE_ADDRESS__)
#define INLAY_EXACT_BLOCKS
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define INLAY_EXACT_BLOCKS
#endif
#endif

namespace inlay {
namespace {

class HostDevice final : public Device {
 public:
  HostDevice() : Device({.host_memory = true}) {}

#ifdef INLAY_EXACT_BLOCKS
  // So that a read just past a tensor's end is caught.
  void* allocate(size_t bytes, size_t alignment) override {
    void* address = nullptr;
    return posix_memalign(&address, alignment, bytes) == 0 ? address : nullptr;
  }
  void release(void* address) override { std::free(address); }
#else
  // Not posix_memalign: glibc's cannot reuse a hole of the very size that is asked for, so each weight that
  // is computed, packed and freed would leave one behind. The block's own address goes in front of the data.
  void* allocate(size_t bytes, size_t alignment) override {
    size_t room = bytes + alignment;
    void* const block = room < bytes || room > PTRDIFF_MAX ? nullptr : std::malloc(sizeof(void*) + room);
    if (!block) return nullptr;
    void* address = static_cast<void**>(block) + 1;
    std::align(alignment, bytes, address, room);
    static_cast<void**>(address)[-1] = block;
    return address;
  }
  void release(void* address) override { std::free(static_cast<void**>(address)[-1]); }
#endif
  void copy_to_device(void* address, const void* host, size_t bytes) override {
    std::memcpy(address, host, bytes);
  }
  void copy_to_host(void* host, const void* address, size_t bytes) override {
    std::memcpy(host, address, bytes);
  }
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend& cpu) override {
    return cpu.make_kernel(request);
  }
  const Abilities* abilities(const Abilities& cpu) const override { return &cpu; }
};

// A queue of its own over another device's memory and kernels.
class StreamDevice final : public Device {
 public:
  explicit StreamDevice(Device& owner) : Device(owner.traits()), owner_(owner) {}

  void* allocate(size_t bytes, size_t alignment) override { return owner_.allocate(bytes, alignment); }
  void release(void* address) override { owner_.release(address); }
  void copy_to_device(void* address, const void* host, size_t bytes) override {
    owner_.copy_to_device(address, host, bytes);
  }
  void copy_to_host(void* host, const void* address, size_t bytes) override {
    owner_.copy_to_host(host, address, bytes);
  }
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend& cpu) override {
    return owner_.make_kernel(request, cpu);
  }

 private:
  Device& owner_;
};

// A user's device has not promised that its kernels can run on a second queue.
bool has_streams(const Device& device) {
  return dynamic_cast<const HostDevice*>(&device) || dynamic_cast<const Simulator*>(&device);
}

struct StreamName {
  std::string_view device;
  int stream = 0;
};

std::optional<StreamName> parse_stream_name(std::string_view name) {
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  StreamName parts{name.substr(0, colon)};
  const char* const end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, parts.stream);
  return error == std::errc() && stop == end ? std::optional(parts) : std::nullopt;
}

bool is_numbered(std::string_view name, std::string_view prefix) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return name.starts_with(prefix) && name.size() > prefix.size() &&
         std::ranges::all_of(name.substr(prefix.size()), is_digit);
}

const AcceleratorDriver& opencl_driver() {
  if (!&inlay_opencl_driver) fail<Unsupported>("this program is linked without inlay::opencl");
  return inlay_opencl_driver;
}

std::string canonical_name(std::string_view name) {
  if (name == "cpux" || name == "xpux") return "cpu0";
  return is_numbered(name, "xpu") ? "cpu" + std::string(name.substr(3)) : std::string(name);
}

}  // namespace

struct CompNode::Entry {
  std::string name;
  std::shared_ptr<Device> device;
  /// Null in stream 0 itself.
  const Entry* first_stream = nullptr;
};

class CompNode::Registry {
 public:
  // Never destroyed, since tensors with static lifetimes release their memory through it.
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  CompNode load(const std::string& name) try {
    const std::lock_guard lock(mutex_);
    if (const CompNode node = find_or_make(name); node.valid()) return node;
    if (const std::optional<StreamName> parts = parse_stream_name(name)) {
      const CompNode first = find_or_make(canonical_name(parts->device));
      if (first.valid() && !first.entry_->first_stream) return stream_of(*first.entry_, parts->stream);
    }
    fail(
        "there is no comp node '{}'; the built-in ones are cpu0, cpu1, ..., opencl0, opencl1, ..., gpu0, "
        "gpu1, "
        "... and sim0, sim1, ..., with streams such as cpu0:1",
        name);
  } catch (const DeviceError&) {
    throw;
  } catch (const Unsupported& absence) {
    fail("there is no comp node '{}': {}", name, absence.what());
  }

  CompNode load_stream(const Entry& first, int stream) {
    const std::lock_guard lock(mutex_);
    return stream_of(first, stream);
  }

  CompNode add(const std::string& name, std::shared_ptr<Device> device) {
    if (!device || name.empty()) fail("a comp node needs a name and a device");
    const std::lock_guard lock(mutex_);
    if (entries_.contains(name) || is_numbered(name, "cpu")) fail("the comp node '{}' exists already", name);
    return insert(name, std::move(device));
  }

 private:
  CompNode find_or_make(const std::string& name) {
    if (const auto known = entries_.find(name); known != entries_.end()) return CompNode(&known->second);
    if (is_numbered(name, "cpu")) return insert(name, std::make_shared<HostDevice>());
    if (is_numbered(name, "sim")) return insert(name, std::make_shared<Simulator>());
    if (is_numbered(name, "opencl")) return insert(name, opencl_driver().open(name));
    if (is_numbered(name, "gpu")) return find_or_make(opencl_driver().resolve_alias(name));
    return {};
  }

  CompNode stream_of(const Entry& first, int stream) {
    if (stream == 0) return CompNode(&first);
    const std::string name = fmt::format("{}:{}", first.name, stream);
    if (const auto known = entries_.find(name); known != entries_.end()) {
      if (known->second.first_stream != &first) fail("'{}' was added as a device of its own", name);
      return CompNode(&known->second);
    }
    if (auto* const accelerator = dynamic_cast<Accelerator*>(first.device.get()))
      return insert(name, accelerator->make_stream(), &first);
    if (!has_streams(*first.device)) {
      fail("there is no comp node '{}': only the built-in devices have streams", name);
    }
    return insert(name, std::make_shared<StreamDevice>(*first.device), &first);
  }

  CompNode insert(const std::string& name, std::shared_ptr<Device> device,
                  const Entry* first_stream = nullptr) {
    return CompNode(&entries_.emplace(name, Entry{name, std::move(device), first_stream}).first->second);
  }

  ForkSafeMutex mutex_;
  std::map<std::string, Entry> entries_;
};

CompNode CompNode::load(std::string_view name) { return Registry::instance().load(canonical_name(name)); }

CompNode CompNode::add(std::string name, std::shared_ptr<Device> device) {
  return Registry::instance().add(canonical_name(name), std::move(device));
}

CompNode CompNode::default_cpu() {
  static const CompNode kFirst = load("cpu0");
  return kFirst;
}

const std::string& CompNode::to_string() const {
  static const std::string kInvalid = "(none)";
  return entry_ ? entry_->name : kInvalid;
}

Device& CompNode::device() const {
  if (!entry_) fail("the comp node is not valid; get one from CompNode::load");
  return *entry_->device;
}

bool CompNode::is_host() const { return device().traits().host_memory; }

size_t CompNode::get_mem_addr_alignment() const { return device().traits().alignment; }

CompNode CompNode::change_stream(int stream) const {
  if (!entry_) fail("a comp node that is not valid has no streams; get one from CompNode::load");
  const Entry& first = entry_->first_stream ? *entry_->first_stream : *entry_;
  return stream == 0 ? CompNode(&first) : Registry::instance().load_stream(first, stream);
}

void CompNode::sync() const {
  if (entry_) entry_->device->sync();
}

}  // namespace inlay

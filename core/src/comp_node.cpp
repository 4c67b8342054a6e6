#include "inlay/core/comp_node.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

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

bool is_numbered(std::string_view name, std::string_view prefix) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return name.starts_with(prefix) && name.size() > prefix.size() &&
         std::ranges::all_of(name.substr(prefix.size()), is_digit);
}

std::string canonical_name(std::string_view name) {
  if (name == "cpux" || name == "xpux") return "cpu0";
  return is_numbered(name, "xpu") ? "cpu" + std::string(name.substr(3)) : std::string(name);
}

}  // namespace

struct CompNode::Entry {
  std::string name;
  std::shared_ptr<Device> device;
};

class CompNode::Registry {
 public:
  // Never destroyed, since tensors with static lifetimes release their memory through it.
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  CompNode load(const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (const auto known = entries_.find(name); known != entries_.end()) return CompNode(&known->second);
    if (is_numbered(name, "cpu")) return insert(name, std::make_shared<HostDevice>());
    if (is_numbered(name, "sim")) return insert(name, std::make_shared<Simulator>());
    fail("there is no comp node '{}'; the built-in ones are cpu0, cpu1, ... and sim0, sim1, ...", name);
  }

  CompNode add(const std::string& name, std::shared_ptr<Device> device) {
    if (!device || name.empty()) fail("a comp node needs a name and a device");
    const std::lock_guard lock(mutex_);
    if (entries_.contains(name) || is_numbered(name, "cpu")) fail("the comp node '{}' exists already", name);
    return insert(name, std::move(device));
  }

 private:
  CompNode insert(const std::string& name, std::shared_ptr<Device> device) {
    return CompNode(&entries_.emplace(name, Entry{name, std::move(device)}).first->second);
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

void CompNode::sync() const {
  if (entry_) entry_->device->sync();
}

}  // namespace inlay

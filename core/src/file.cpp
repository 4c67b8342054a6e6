#include "inlay/core/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <sys/sendfile.h>
#include "inlay/core/allocation_meter.h"
#include "inlay/core/fail.h"

namespace inlay {
namespace {

[[noreturn]] void fail_from_errno() { fail("it cannot be read: {}", std::generic_category().message(errno)); }

struct stat status_of(int descriptor) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) fail_from_errno();
  return status;
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
File::File(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_from_errno();
  const mode_t mode = status_of(descriptor_).st_mode;
  if (S_ISREG(mode)) return;
  close(descriptor_);
  fail("it is {}", S_ISDIR(mode) ? "a folder, not a file" : "not a regular file");
}

File::~File() { close(descriptor_); }

File::Version File::version() const {
  const struct stat status = status_of(descriptor_);
  return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size), status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

void File::expect_size(uint64_t needed) const {
  if (size() >= needed) return;
  reject_lfs_pointer();
  fail("it is cut off: it has {} bytes, and {} are needed", size(), needed);
}

void File::expect_content() const {
  if (size() == 0) fail("it is empty");
  reject_lfs_pointer();
}

void File::reject_lfs_pointer() const {
  constexpr std::string_view kStart = "version https://git-lfs";
  if (size() >= kStart.size() && read_text(0, kStart.size()) == kStart) {
    fail("it is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
  }
}

void File::read_into(void* target, uint64_t offset, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor_, static_cast<char*>(target) + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) fail("it became shorter while it was read");
    if (count < 0 && errno != EINTR) fail_from_errno();
    if (count > 0) done += static_cast<size_t>(count);
  }
}

bool File::is_cached(uint64_t offset) const {
  char byte = 0;
  const iovec probe{&byte, 1};
  return preadv2(descriptor_, &probe, 1, static_cast<off_t>(offset), RWF_NOWAIT) == 1;
}

// POSIX_FADV_WILLNEED would fill the cache with single pages, which take several times the work to fetch, and
// then to read.
void File::fetch(uint64_t offset, uint64_t size) const {
  const int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (sink < 0) return;
  auto first = static_cast<off_t>(offset);
  sendfile(sink, descriptor_, &first, size);
  close(sink);
}

std::string File::read_text(uint64_t offset, size_t size) const {
  expect_size(offset + size);
  std::string text(size, '\0');
  read_into(text.data(), offset, size);
  return text;
}

TensorStorage File::read(uint64_t offset, size_t size) const {
  expect_size(offset + size);
  TensorStorage storage = TensorStorage::allocate(CompNode::default_cpu(), size);
  read_into(storage.data.get(), offset, size);
  return storage;
}

TensorStorage File::map(uint64_t offset, size_t size) const {
  expect_size(offset + size);
  if (size == 0) return {};
  const size_t lead = offset % static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const size_t length = lead + size;
  const std::shared_ptr<void> charge =
      AllocationMeter::current() ? AllocationMeter::current()->charge(length) : nullptr;
  void* const pages =
      mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, static_cast<off_t>(offset - lead));
  // Some file systems cannot map, and a process may hold only so many mappings.
  if (pages == MAP_FAILED) return read(offset, size);
  return {
      {static_cast<std::byte*>(pages) + lead, [pages, length, charge](std::byte*) { munmap(pages, length); }},
      size};
}

}  // namespace inlay

#include "inlay/core/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "held_signals.h"
#include "inlay/core/fail.h"

namespace inlay {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, int error) {
  fail("cannot write {}: {}", path.string(), std::strerror(error));
}

/// Where the symbolic links at `path` lead, as a rename would replace the link itself.
fs::path link_target(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int i = 0; i < kMostLinks && fs::is_symlink(path, error); ++i) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

/// An empty file beside its destination, which leaves no trace unless it takes the destination's place. It
/// has no name until then, so that not even a killed process leaves it behind. On a file system without
/// such files it has a name from the start, and signals wait for as long as it does.
class TemporaryFile {
 public:
  explicit TemporaryFile(const fs::path& destination)
      : name_(destination), target_(link_target(destination)) {
    descriptor_ = open((target_.parent_path() / ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    path_ = fmt::format("/proc/self/fd/{}", descriptor_);
    if (access(path_.c_str(), W_OK) == 0) return;
    if (descriptor_ >= 0) close(descriptor_);
    take_name([&](const char* name) {
      return descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    });
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    close(descriptor_);
    if (while_named_) unlink(path_.c_str());
  }

  const fs::path& path() const { return path_; }

  void commit() {
    std::error_code error;
    const fs::file_status old = fs::status(target_, error);
    if (fs::exists(old)) fs::permissions(path_, old.permissions(), error);
    if (fsync(descriptor_) != 0) fail_to_write(name_, errno);
    if (!while_named_) {
      take_name([&](const char* name) {
        return linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
      });
    }
    if (rename(path_.c_str(), target_.c_str()) != 0) fail_to_write(name_, errno);
  }

 private:
  /// `create` makes the file under a name, or else returns -1 and sets `errno`.
  void take_name(const std::function<int(const char* name)>& create) {
    static std::atomic<int> count = 0;
    while_named_.emplace();
    while (true) {
      fs::path name = target_.parent_path() / fmt::format(".inlay-{}-{}.tmp", getpid(), count++);
      if (create(name.c_str()) >= 0) return path_.swap(name);
      if (errno != EEXIST) fail_to_write(name_, errno);
    }
  }

  fs::path name_;
  fs::path target_;
  fs::path path_;
  int descriptor_ = -1;
  std::optional<HeldSignals> while_named_;
};

/// Whether the path is a device or a pipe. Throws if something is there that cannot be written.
bool is_stream(const fs::path& path) {
  if (path.empty()) fail("cannot write a file with an empty name");
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) fail_to_write(path, error.value());
  if (fs::is_directory(status)) fail_to_write(path, EISDIR);
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) fail_to_write(path, errno);
  return fs::is_other(status);
}

void write_through(const fs::path& file, const fs::path& name,
                   const std::function<void(std::iostream&)>& write,
                   std::ios::openmode mode = std::ios::out) {
  std::fstream out(file, mode | std::ios::binary);
  if (out) write(out);
  out.close();
  if (!out) fail_to_write(name, errno);
}

}  // namespace

void write_file_atomically(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  if (is_stream(path)) return write_through(path, path, write);
  TemporaryFile temporary(path);
  write_through(temporary.path(), path, write);
  temporary.commit();
}

void write_seekable_file_atomically(const fs::path& path, const std::function<void(std::iostream&)>& write) {
  if (is_stream(path)) fail("cannot write {}: it is a device or a pipe, and must be a file", path.string());
  TemporaryFile temporary(path);
  write_through(temporary.path(), path, write, std::ios::in | std::ios::out);
  temporary.commit();
}

void check_writable(const fs::path& path) {
  if (!is_stream(path)) const TemporaryFile probe(path);
}

}  // namespace inlay

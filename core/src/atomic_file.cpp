#include "inlay/core/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>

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

/// An empty file beside its destination, removed unless it has taken the destination's place.
class TemporaryFile {
 public:
  explicit TemporaryFile(const fs::path& destination)
      : name_(destination), target_(link_target(destination)) {
    static std::atomic<int> count = 0;
    do {
      path_ = target_.parent_path() / fmt::format(".inlay-{}-{}.tmp", getpid(), count++);
      descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor_ < 0 && errno == EEXIST);
    if (descriptor_ < 0) fail_to_write(name_, errno);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  ~TemporaryFile() {
    close(descriptor_);
    unlink(path_.c_str());
  }

  const fs::path& path() const { return path_; }

  void commit() const {
    std::error_code error;
    const fs::file_status old = fs::status(target_, error);
    if (fs::exists(old)) fs::permissions(path_, old.permissions(), error);
    if (fsync(descriptor_) != 0 || rename(path_.c_str(), target_.c_str()) != 0) fail_to_write(name_, errno);
  }

 private:
  fs::path name_;
  fs::path target_;
  fs::path path_;
  int descriptor_ = -1;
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

void fill(const fs::path& file, const fs::path& name, const std::function<void(std::ostream&)>& write) {
  std::ofstream out(file, std::ios::binary);
  if (out) write(out);
  out.close();
  if (!out) fail_to_write(name, errno);
}

}  // namespace

void write_file_atomically(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  if (is_stream(path)) return fill(path, path, write);
  const TemporaryFile temporary(path);
  fill(temporary.path(), path, write);
  temporary.commit();
}

void check_writable(const fs::path& path) {
  if (!is_stream(path)) const TemporaryFile probe(path);
}

}  // namespace inlay

#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace inlay::test {

/// A pseudo-terminal, on which a test can watch a command.
class Terminal {
 public:
  Terminal() : exists_(descriptor_ >= 0 && unlockpt(descriptor_) == 0) {}
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { close(descriptor_); }

  bool exists() const { return exists_; }
  std::string path() const { return ptsname(descriptor_); }

  /// What is shown up to that text, or until the command ends.
  std::string read_until(const std::string& text) const {
    std::string shown;
    for (char c = 0; !shown.ends_with(text) && read(descriptor_, &c, 1) == 1;) shown += c;
    return shown;
  }

 private:
  int descriptor_ = posix_openpt(O_RDWR | O_NOCTTY);
  bool exists_;
};

}  // namespace inlay::test

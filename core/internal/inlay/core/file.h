#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "inlay/core/tensor.h"

namespace inlay {

/// A regular file, open for reading. Its errors leave it to the caller to name the file.
class File {
 public:
  /// Differs between two files, and between two states of one. Renaming a file leaves it the same.
  struct Version {
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    int64_t modified_seconds = 0;
    int64_t modified_nanoseconds = 0;

    bool operator==(const Version&) const = default;
  };

  explicit File(const std::filesystem::path& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  Version version() const;
  uint64_t size() const { return version().size; }
  /// Throws unless the file has at least this many bytes.
  void expect_size(uint64_t needed) const;
  /// Throws if the file is empty, or stands in for one that Git LFS has not fetched.
  void expect_content() const;

  void read_into(void* target, uint64_t offset, size_t size) const;
  /// Whether the byte can be read without waiting for a disk.
  bool is_cached(uint64_t offset) const;
  /// Brings the bytes into the system's cache, as far as it can, and none into the process.
  void fetch(uint64_t offset, uint64_t size) const;
  std::string read_text(uint64_t offset, size_t size) const;
  /// A copy of the bytes, aligned for any element.
  TensorStorage read(uint64_t offset, size_t size) const;
  /// The bytes in place and read-only. They are unmapped with the last copy of the storage.
  TensorStorage map(uint64_t offset, size_t size) const;

 private:
  void reject_lfs_pointer() const;

  int descriptor_;
};

}  // namespace inlay

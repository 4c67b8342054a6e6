#pragma once

// Constants that stay in their files until their data is needed.

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "inlay/core/constant.h"
#include "inlay/core/file.h"

namespace inlay {

/// The file that some constants lie in. It keeps to the version that was opened first: replacing or deleting
/// the file changes nothing while it is open, and every other change is an error.
class TensorFile {
 public:
  /// `load` copies smaller tensors, for which a mapping would waste most of its pages.
  static constexpr size_t kLeastMappedBytes = size_t{64} << 10;

  using Opener = std::function<std::shared_ptr<const File>()>;

  /// `name` begins its errors. `open` is called when the file is first needed, or without `stays_open`
  /// whenever it is.
  TensorFile(std::string name, Opener open, bool stays_open = true)
      : name_(std::move(name)), open_(std::move(open)), stays_open_(stays_open) {}

  /// Throws unless the file is unchanged and has at least this many bytes.
  void expect_size(uint64_t needed) const;
  /// The read-only tensor at `offset`: mapped if it is large and usable as it lies, and otherwise copied.
  HostTensorND load(uint64_t offset, const TensorLayout& layout) const;
  /// A contiguous copy of elements that lie apart. The strides must be positive, and fall from axis to axis.
  HostTensorND gather(uint64_t offset, const TensorLayout& layout) const;
  /// Reads `count` runs of `bytes` each, which start `distance` apart, one behind the other into `target`.
  void read_runs(std::byte* target, uint64_t offset, size_t bytes, size_t count = 1,
                 size_t distance = 0) const;
  /// As in `File`.
  bool is_cached(uint64_t offset) const;
  void fetch(uint64_t offset, uint64_t size) const;
  /// Throws if the file is open and has changed, so that the tensors mapped from it must not be read.
  void check_unchanged() const;

 private:
  std::shared_ptr<const File> open() const;

  std::string name_;
  Opener open_;
  bool stays_open_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const File> file_;
  mutable std::optional<File::Version> version_;
};

/// Where a constant's data lies. It is contiguous, unless it comes from `stored_view`.
struct StoredTensor {
  std::shared_ptr<const TensorFile> file;
  uint64_t offset = 0;
  TensorLayout layout;

  HostTensorND operator()() const { return file->load(offset, layout); }
  ConstantPtr to_constant() const { return std::make_shared<const Constant>(layout.dtype, layout, *this); }
  /// Null for a constant that is in memory or computed.
  static const StoredTensor* of(const Constant& constant);
};

/// Also for a transpose, slice or reshape of a stored constant, if positive strides can express it.
std::optional<StoredTensor> stored_view(const Constant& constant);

/// A tensor over writable bytes from a file, in which a bool may be any byte.
HostTensorND tensor_over(TensorStorage bytes, const TensorLayout& layout);

/// A constant's data for a decision that planning can do without. Absent if its file cannot be read, which
/// the run then reports.
std::optional<HostTensorND> try_load(const Constant& constant);

}  // namespace inlay

#include "inlay/core/stored_constant.h"

#include <algorithm>

#include "inlay/core/error_context.h"

namespace inlay {

std::shared_ptr<const File> TensorFile::open() const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const File> file = file_ ? file_ : open_();
  if (!version_) version_ = file->version();
  if (file->version() != *version_) fail("it has changed since the model was loaded; load the model again");
  if (stays_open_) file_ = file;
  return file;
}

void TensorFile::expect_size(uint64_t needed) const {
  within(name_, [&] { open()->expect_size(needed); });
}

HostTensorND TensorFile::load(uint64_t offset, const TensorLayout& layout) const {
  constexpr size_t kLeastMappedBytes = size_t{64} << 10;
  const size_t size = layout.span().dist_byte();
  // Only an open file can be watched for the truncation that would make a mapping fault.
  const bool maps = stays_open_ && size >= kLeastMappedBytes && offset % layout.dtype.size() == 0 &&
                    layout.dtype != dtype::Bool();
  return within(name_, [&] {
    const std::shared_ptr<const File> file = open();
    return maps ? HostTensorND().reset(file->map(offset, size), layout)
                : tensor_over(file->read(offset, size), layout);
  });
}

void TensorFile::check_unchanged() const {
  if (const std::lock_guard lock(mutex_); !file_) return;
  within(name_, [&] { open(); });
}

const StoredTensor* StoredTensor::of(const Constant& constant) {
  return constant.loader_.target<StoredTensor>();
}

HostTensorND tensor_over(TensorStorage bytes, const TensorLayout& layout) {
  if (layout.dtype == dtype::Bool()) {
    for (std::byte& truth : std::span(bytes.data.get(), bytes.size)) truth = std::min(truth, std::byte{1});
  }
  return HostTensorND().reset(std::move(bytes), layout);
}

std::optional<HostTensorND> try_load(const Constant& constant) try {
  return constant.load();
} catch (const InvalidArgument&) {
  return std::nullopt;
}

}  // namespace inlay

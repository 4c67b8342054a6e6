#include "inlay/core/stored_constant.h"

#include <algorithm>
#include <vector>

#include "constant_access.h"
#include "inlay/core/constant_pieces.h"
#include "inlay/core/elements.h"
#include "inlay/core/error_context.h"

namespace inlay {
namespace {

/// Reads the elements that `layout` places from `offset` on into `target`, which is contiguous.
void read_strided(const File& file, uint64_t offset, TensorLayout layout, const HostTensorND& target) {
  // A call costs about as much as reading so many bytes for nothing.
  constexpr size_t kCallBytes = 2 << 10;
  constexpr size_t kMostStagedBytes = 256 << 10;
  const size_t bytes = target.layout().span().dist_byte();
  if (layout.is_contiguous()) return file.read_into(target.raw_ptr(), offset, bytes);

  size_t outermost = 0;
  while (layout[outermost] == 1) ++outermost;
  const size_t count = layout[outermost];
  const size_t span = layout.span().dist_byte();
  TensorLayout one = layout;
  one[outermost] = 1;
  if (span <= kMostStagedBytes && span - bytes <= kCallBytes * (one.is_contiguous() ? count : 2 * count))
    return copy_elements(target, HostTensorND().reset(file.read(offset, span), layout));

  const size_t width = layout.dtype.size();
  const size_t gap = static_cast<size_t>(layout.stride[outermost]) * width - one.span().dist_byte();
  const size_t at_once = gap > kCallBytes ? 1 : (count + 1) / 2;
  for (size_t first = 0; first < count; first += at_once) {
    layout[outermost] = std::min(at_once, count - first);
    read_strided(
        file, offset + first * static_cast<size_t>(layout.stride[outermost]) * width, layout,
        target.sub(TensorLayout(layout, layout.dtype), static_cast<ptrdiff_t>(first * bytes / count)));
  }
}

}  // namespace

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

HostTensorND TensorFile::gather(uint64_t offset, const TensorLayout& layout) const {
  const HostTensorND dense(CompNode(), layout, layout.dtype);
  within(name_, [&] {
    const std::shared_ptr<const File> file = open();
    file->expect_size(offset + layout.span().dist_byte());
    read_strided(*file, offset, layout, dense);
  });
  return tensor_over(dense.storage(), dense.layout());
}

void TensorFile::read_runs(std::byte* target, uint64_t offset, size_t bytes, size_t count,
                           size_t distance) const {
  within(name_, [&] {
    const std::shared_ptr<const File> file = open();
    if (distance == bytes) return file->read_into(target, offset, bytes * count);
    for (size_t i = 0; i < count; ++i) file->read_into(target + i * bytes, offset + i * distance, bytes);
  });
}

bool TensorFile::is_cached(uint64_t offset) const {
  return within(name_, [&] { return open()->is_cached(offset); });
}

void TensorFile::fetch(uint64_t offset, uint64_t size) const {
  within(name_, [&] { open()->fetch(offset, size); });
}

void TensorFile::check_unchanged() const {
  if (const std::lock_guard lock(mutex_); !file_) return;
  within(name_, [&] { open(); });
}

const StoredTensor* StoredTensor::of(const Constant& constant) {
  return ConstantAccess::loader_as<StoredTensor>(constant);
}

std::optional<StoredTensor> stored_view(const Constant& constant) {
  if (const StoredTensor* stored = StoredTensor::of(constant)) return *stored;
  const PieceRecipe* const recipe = PieceRecipe::of(constant);
  return recipe ? recipe->stored_view() : std::nullopt;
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

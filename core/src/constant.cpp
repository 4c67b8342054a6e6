#include "inlay/core/constant.h"

#include <atomic>

#include "constant_access.h"

namespace inlay {
namespace {

Constant::Loader holding(HostTensorND value) {
  if (!value.layout().is_contiguous()) value = HostTensorND().copy_from(value);
  return HeldTensor{std::move(value)};
}

std::atomic<uint64_t> next_id = 0;

}  // namespace

Constant::Constant(HostTensorND value)
    : id_(next_id++), layout_(value.shape(), value.dtype()), loader_(holding(std::move(value))) {}

Constant::Constant(DType dtype, const TensorShape& shape, Loader loader)
    : id_(next_id++), layout_(shape, dtype), loader_(std::move(loader)) {}

}  // namespace inlay

#pragma once

#include <optional>
#include <span>
#include <string>

#include "inlay/mem/pack.h"

namespace inlay::mem {

/// Checks buffers one after another. Buffers that pass can be stacked in any order without overflow, so the
/// rest of the packer adds sizes and offsets unchecked.
class BufferCheck {
 public:
  /// What is wrong with the next buffer, if anything.
  std::optional<std::string> fault(const Buffer& buffer);

 private:
  int64_t stacked_ = 0;
  int64_t highest_pin_ = 0;
};

/// Throws InvalidArgument, naming the first malformed buffer.
void check_buffers(std::span<const Buffer> buffers);

/// How messages refer to a buffer: its id in quotes or, lacking one, its index.
std::string buffer_name(std::span<const Buffer> buffers, size_t index);

}  // namespace inlay::mem

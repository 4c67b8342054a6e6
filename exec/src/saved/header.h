#pragma once

// The first bytes of a saved plan, and the checksums that guard the rest.

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "inlay/core/file.h"

namespace inlay::exec {

/// As it lies in the file, in little-endian order.
struct PlanHeader {
  /// A transfer that takes the file for text changes the first byte or the last two.
  static constexpr std::array<char, 8> kMagic{'\x89', 'I', 'N', 'L', 'A', 'Y', '\r', '\n'};
  static constexpr uint64_t kVersion = 1;

  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  uint64_t file_bytes = 0;
  /// The schedule goes from here to the end of the file.
  uint64_t schedule_offset = 0;
  uint64_t schedule_checksum = 0;
  /// Of the fields above.
  uint64_t header_checksum = 0;

  uint64_t own_checksum() const;
};

bool starts_as_plan(const File& file);
/// Throws unless the header is sound, of a version that we read, and agrees with the file's size.
PlanHeader read_header(const File& file);

uint64_t checksum_of(std::span<const uint8_t> bytes);
/// The same for the bytes [begin, end) of a file, which `read` fetches a piece at a time.
uint64_t checksum_of(uint64_t begin, uint64_t end,
                     const std::function<void(uint64_t offset, std::span<char> piece)>& read);

}  // namespace inlay::exec

#pragma once

// Editing the bytes of a saved plan. Needs exec/src as an include folder.

#include <cstring>
#include <string>

#include "saved/header.h"

namespace inlay::test {

/// `file` must be as long as a header at least.
inline exec::PlanHeader header_of(const std::string& file) {
  exec::PlanHeader header;
  std::memcpy(static_cast<void*>(&header), file.data(), sizeof(header));
  return header;
}

inline void set_header(std::string& file, exec::PlanHeader header) {
  header.header_checksum = header.own_checksum();
  std::memcpy(file.data(), &header, sizeof(header));
}

inline std::span<const uint8_t> bytes_from(const std::string& file, size_t offset) {
  return std::span(reinterpret_cast<const uint8_t*>(file.data()), file.size()).subspan(offset);
}

/// With the size and the checksums of header and schedule made right, so that an edit reaches the decoder.
inline std::string resealed(std::string file) {
  if (file.size() < sizeof(exec::PlanHeader)) return file;
  exec::PlanHeader header = header_of(file);
  header.file_bytes = file.size();
  if (header.schedule_offset < file.size())
    header.schedule_checksum = exec::checksum_of(bytes_from(file, header.schedule_offset));
  set_header(file, header);
  return file;
}

}  // namespace inlay::test

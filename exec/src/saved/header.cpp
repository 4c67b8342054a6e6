#include "header.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <vector>

#include "inlay/core/fail.h"

namespace inlay::exec {

static_assert(std::endian::native == std::endian::little && sizeof(PlanHeader) == 48);

uint64_t PlanHeader::own_checksum() const { return XXH3_64bits(this, offsetof(PlanHeader, header_checksum)); }

bool starts_as_plan(const File& file) {
  const std::string_view magic(PlanHeader::kMagic.data(), PlanHeader::kMagic.size());
  return file.size() > 0 &&
         magic.starts_with(file.read_text(0, std::min<uint64_t>(file.size(), magic.size())));
}

PlanHeader read_header(const File& file) {
  file.expect_content();
  if (!starts_as_plan(file)) fail("it is no saved plan, or its start is damaged; `inlay compile` makes one");
  PlanHeader header;
  file.expect_size(sizeof(header));
  file.read_into(&header, 0, sizeof(header));
  const bool is_intact = header.header_checksum == header.own_checksum();
  if (header.version > PlanHeader::kVersion) {
    fail<Unsupported>(
        "it is {}from a newer release: its format has version {}, and this inlay reads up to {}",
        is_intact ? "" : "damaged, or ", header.version, PlanHeader::kVersion);
  }
  if (!is_intact || header.version == 0 || header.schedule_offset < sizeof(header) ||
      header.schedule_offset >= header.file_bytes)
    fail("its header is damaged");
  file.expect_size(header.file_bytes);
  if (file.size() > header.file_bytes)
    fail("it is damaged: it has {} bytes, but was written with {}", file.size(), header.file_bytes);
  return header;
}

uint64_t checksum_of(std::span<const uint8_t> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t checksum_of(uint64_t begin, uint64_t end,
                     const std::function<void(uint64_t offset, std::span<char> piece)>& read) {
  std::vector<char> buffer(std::min<uint64_t>(end - begin, 256 << 10));
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (uint64_t offset = begin; offset < end; offset += buffer.size()) {
    const std::span piece(buffer.data(), std::min<uint64_t>(end - offset, buffer.size()));
    read(offset, piece);
    XXH3_64bits_update(&state, piece.data(), piece.size());
  }
  return XXH3_64bits_digest(&state);
}

}  // namespace inlay::exec

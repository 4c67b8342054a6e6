#include "inlay/mem/footprint.h"

#include "inlay/core/device.h"
#include "inlay/core/dim_analysis.h"

namespace inlay::mem {

size_t SizeRules::alignment_on(CompNode comp_node) const {
  return alignment.value_or(comp_node.get_mem_addr_alignment());
}

size_t footprint(const Chunk& chunk, const SizeRules& rules) {
  if (!is_in_arena(chunk) || *chunk.size == 0) return 0;
  if (!rules.padded) return *chunk.size;
  // Arithmetic on dims is checked for overflow.
  const Dim padded = Dim(*chunk.size) + chunk.comp_node.device().traits().padding;
  const auto alignment = static_cast<int64_t>(rules.alignment_on(chunk.comp_node));
  return static_cast<size_t>((ceil_div(padded, alignment) * alignment).value());
}

std::optional<Chunk> scratch_of(const Node& node, const SizeRules& rules) {
  const Dim bytes = node.kernel ? node.kernel->workspace_bytes() : 0;
  if (bytes == 0) return std::nullopt;
  const std::optional<size_t> size = upper_bound({&bytes, 1}, rules.bound_method);
  return Chunk{.storage = size ? StorageClass::kStatic : StorageClass::kDynamic,
               .comp_node = node.comp_node,
               .size = size,
               .alignment = alignof(std::max_align_t)};
}

}  // namespace inlay::mem

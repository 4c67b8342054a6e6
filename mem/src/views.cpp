#include <algorithm>

#include "inlay/mem/forwarding.h"
#include "sharing.h"

namespace inlay::mem {
namespace {

/// Shares the input's chunk and returns null, or returns why not.
const char* try_view(const Program& program, StorageMap& storage, const Node& node, const View& view,
                     bool wanted_contiguous, bool is_handed_over) {
  const Binding& input = storage.bindings[node.inputs[0]];
  Binding& output = storage.bindings[node.outputs[0]];
  Chunk& shared = storage.chunks[input.chunk];
  const Chunk& own = storage.chunks[output.chunk];
  if (shared.storage == StorageClass::kState && output.kept) return "it must outlast the state's old value";
  if (own.alignment > 1 && shared.storage != StorageClass::kStatic) return "it needs an alignment of its own";
  if (own.storage == StorageClass::kDynamic) {
    if (is_handed_over) return "the caller gets it as an allocation of its own";
    if (shared.storage != StorageClass::kDynamic && shared.storage != StorageClass::kPersistent) {
      return "it is dynamic and its input is not";
    }
    output.kind = Binding::Kind::kViewIfPossible;
    return nullptr;
  }
  if (shared.storage == StorageClass::kDynamic) return "its input is dynamic and it is not";
  const std::optional<Region> region =
      program.is_late(node) ? std::nullopt
                            : apply_view(input.region, view, program.values[node.outputs[0]].type);
  if (!region) return "strides cannot express it";
  if (wanted_contiguous && !region->is_contiguous()) return "a reader needs it contiguous";
  if (own.alignment > 1 && floor_div(region->offset, own.alignment) * own.alignment != region->offset) {
    return "it needs an alignment of its own";
  }
  if (own.storage == StorageClass::kCallerOutput) {
    if (shared.storage != StorageClass::kStatic || !fills_chunk(program, *region, shared)) {
      return "it belongs in the caller's buffer, and its input cannot move there";
    }
    shared.storage = StorageClass::kCallerOutput;
    shared.bound_output = own.bound_output;
  }
  shared.alignment = std::max(shared.alignment, own.alignment);
  output.kind = Binding::Kind::kView;
  output.chunk = input.chunk;
  output.region = *region;
  return nullptr;
}

}  // namespace

StorageMap forward_views(const Program& program, StorageMap storage, bool enabled) {
  const std::vector<bool> wanted_contiguous = program.wanted_contiguous();
  std::vector<bool> handed_over(program.values.size());
  for (const Node& node : program.nodes) {
    if (as_sink(node, SinkOp::Kind::kCallerBuffer)) handed_over[node.inputs[0]] = true;
  }
  for (const Node& node : program.nodes) {
    const std::optional<View> view = program.forwarding(node).view;
    if (!view) continue;
    const ValueId output = node.outputs[0];
    if (storage.chunk_of(output).storage == StorageClass::kState) continue;
    const char* const refusal =
        enabled ? try_view(program, storage, node, *view, wanted_contiguous[output], handed_over[output])
                : "views are turned off";
    if (refusal) storage.bindings[output].refusal = refusal;
  }
  return without_unused_chunks(std::move(storage));
}

}  // namespace inlay::mem

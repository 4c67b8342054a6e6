#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/mem/forwarding.h"
#include "inlay/mem/lifetimes.h"
#include "sharing.h"

namespace inlay::mem {
namespace {

/// [first, second) in bytes.
std::pair<Dim, Dim> span_of(const Region& region) {
  Dim low = 0;
  Dim high = 1;
  for (size_t axis = 0; axis < region.shape.size(); ++axis) {
    const Dim reach = (region.shape[axis] - 1) * region.strides[axis];
    low = low + min(reach, 0);
    high = high + max(reach, 0);
  }
  return {region.offset + low * region.dtype.size(), region.offset + high * region.dtype.size()};
}

bool provably_disjoint(const Region& a, const Region& b) {
  if (product(a.shape) == 0 || product(b.shape) == 0) return true;
  const auto [a_low, a_high] = span_of(a);
  const auto [b_low, b_high] = span_of(b);
  return provably_at_least(b_low, a_high) || provably_at_least(a_low, b_high);
}

std::vector<MayOverwrite> offers_largest_first(const Program& program, const StorageMap& storage,
                                               const Node& node) {
  std::vector<MayOverwrite> offers = program.forwarding(node).overwrites;
  for (const MayOverwrite& offer : offers) {
    if (offer.input >= node.inputs.size() || offer.output >= node.outputs.size() ||
        node.op->input_use(offer.input) != InputUse::kDeviceValue) {
      fail("'{}' offers to write output {} over input {}, and lacks one of them", node.name, offer.output,
           offer.input);
    }
  }
  if (node.outputs.size() == 1) return offers;
  std::ranges::stable_sort(offers, std::greater(), [&](const MayOverwrite& offer) {
    return storage.chunk_of(node.outputs[offer.output]).size;
  });
  return offers;
}

bool another_input_overlaps(const Program& program, const StorageMap& storage, const Node& node,
                            const MayOverwrite& offer) {
  const Binding& written = storage.bindings[node.inputs[offer.input]];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Binding& other = storage.bindings[node.inputs[i]];
    if (i == offer.input || !program.needs(node, i) || other.chunk != written.chunk) continue;
    const bool is_same =
        other.region.offset == written.region.offset && other.region.has_layout_of(written.region);
    if (!(is_same && offer.tolerates_same_input) && !provably_disjoint(other.region, written.region))
      return true;
  }
  return false;
}

const char* obstacle_in_any_order(const Program& program, const StorageMap& storage, const Node& node,
                                  const MayOverwrite& offer) {
  const Binding& input = storage.bindings[node.inputs[offer.input]];
  const Binding& output = storage.bindings[node.outputs[offer.output]];
  const Chunk& target = storage.chunks[input.chunk];
  const Chunk& own = storage.chunks[output.chunk];
  if (target.storage == StorageClass::kPersistent) return "that is persistent";
  if (target.storage == StorageClass::kState || own.storage == StorageClass::kState) return "one is a state";
  if (target.storage == StorageClass::kDynamic || own.storage == StorageClass::kDynamic)
    return "one is dynamic";
  if (target.comp_node != own.comp_node) return "that is on another comp node";
  if (!input.region.has_layout_of(output.region)) return "their layouts differ";
  if (!is_short(input.region.offset)) return "the expression for its offset is too long";
  if (own.alignment > 1) return "it needs an alignment of its own";
  if (own.storage == StorageClass::kCallerOutput &&
      (target.storage != StorageClass::kStatic || !fills_chunk(program, input.region, target))) {
    return "it belongs in the caller's buffer, and that cannot move there";
  }
  return another_input_overlaps(program, storage, node, offer) ? "another input overlaps that" : nullptr;
}

class Overwriter {
 public:
  Overwriter(const Program& program, StorageMap storage, const Timeline& timeline, bool enabled)
      : program_(program),
        storage_(std::move(storage)),
        uses_(find_chunk_uses(program, storage_, timeline)),
        members_(storage_.chunks.size()),
        claimed_at_(storage_.chunks.size()),
        enabled_(enabled) {
    for (ValueId id = 0; id < storage_.bindings.size(); ++id) {
      if (storage_.bindings[id].kind != Binding::Kind::kNone)
        members_[storage_.bindings[id].chunk].push_back(id);
    }
  }

  StorageMap run() && {
    for (size_t step = 0; step < program_.nodes.size(); ++step) {
      const Node& node = program_.nodes[step];
      for (const MayOverwrite& offer : offers_largest_first(program_, storage_, node)) {
        Binding& output = storage_.bindings[node.outputs[offer.output]];
        if (output.kind != Binding::Kind::kOwn) continue;
        const char* const refusal = find_obstacle(step, offer);
        if (!refusal) {
          overwrite(step, offer);
        } else if (output.refusal.empty()) {
          output.refusal =
              fmt::format("not over '{}': {}", program_.values[node.inputs[offer.input]].name, refusal);
        }
      }
    }
    return without_unused_chunks(std::move(storage_));
  }

 private:
  const char* find_obstacle(size_t step, const MayOverwrite& offer) const {
    if (!enabled_) return "running in place is turned off";
    const Node& node = program_.nodes[step];
    if (const char* const obstacle = obstacle_in_any_order(program_, storage_, node, offer)) return obstacle;
    const ChunkId target = storage_.bindings[node.inputs[offer.input]].chunk;
    const ChunkUse& use = uses_[target];
    if (claimed_at_[target] == step) return "another output has it";
    if (use.kept) return "that must last to the end of the run";
    return use.last_own_step != step || use.others_done > step ? "that is read later" : nullptr;
  }

  void overwrite(size_t step, const MayOverwrite& offer) {
    const Node& node = program_.nodes[step];
    const Binding& input = storage_.bindings[node.inputs[offer.input]];
    Binding& output = storage_.bindings[node.outputs[offer.output]];
    const ChunkId dissolved = output.chunk;
    if (storage_.chunks[dissolved].storage == StorageClass::kCallerOutput) {
      storage_.chunks[input.chunk].storage = StorageClass::kCallerOutput;
      storage_.chunks[input.chunk].bound_output = storage_.chunks[dissolved].bound_output;
    }
    uses_[input.chunk] = uses_[dissolved];
    claimed_at_[input.chunk] = step;
    output.kind = Binding::Kind::kOverwrite;
    output.refusal.clear();
    for (const ValueId member : members_[dissolved]) {
      Binding& moved = storage_.bindings[member];
      moved.chunk = input.chunk;
      moved.region.offset = moved.region.offset + input.region.offset;
    }
  }

  const Program& program_;
  StorageMap storage_;
  std::vector<ChunkUse> uses_;
  /// A chunk's value and that value's views. Only a chunk that is still fresh is ever dissolved.
  std::vector<std::vector<ValueId>> members_;
  std::vector<std::optional<size_t>> claimed_at_;
  bool enabled_;
};

}  // namespace

StorageMap forward_overwrites(const Program& program, StorageMap storage, const Timeline& timeline,
                              bool enabled) {
  return Overwriter(program, std::move(storage), timeline, enabled).run();
}

std::vector<std::pair<ChunkId, ChunkId>> possible_overwrites(const Program& program,
                                                             const StorageMap& storage, const Node& node) {
  std::vector<std::pair<ChunkId, ChunkId>> pairs;
  for (const MayOverwrite& offer : offers_largest_first(program, storage, node)) {
    const Binding& output = storage.bindings[node.outputs[offer.output]];
    if (output.kind != Binding::Kind::kOwn || obstacle_in_any_order(program, storage, node, offer)) continue;
    pairs.emplace_back(output.chunk, storage.bindings[node.inputs[offer.input]].chunk);
  }
  return pairs;
}

}  // namespace inlay::mem

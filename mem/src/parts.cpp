#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/mem/forwarding.h"
#include "sharing.h"

namespace inlay::mem {
namespace {

class PartPlacer {
 public:
  PartPlacer(const Program& program, StorageMap storage, const std::set<ValueId>& excluded)
      : program_(program),
        storage_(std::move(storage)),
        excluded_(excluded),
        producers_(program.producers()),
        wanted_contiguous_(program.wanted_contiguous()) {}

  // Backwards, so that a concat inside another has its place before its own parts get theirs.
  StorageMap run() && {
    for (auto node = program_.nodes.rbegin(); node != program_.nodes.rend(); ++node) {
      const std::optional<size_t> axis = program_.forwarding(*node).concat_axis;
      if (axis && !program_.is_late(*node)) place_parts(*node, *axis);
    }
    return without_unused_chunks(std::move(storage_));
  }

 private:
  void place_parts(const Node& concat, size_t axis) {
    const ValueId whole = concat.outputs[0];
    const Binding& container = storage_.bindings[whole];
    if (axis >= container.region.shape.size())
      fail("'{}' joins along the missing axis {}", concat.name, axis);
    Region window = container.region;
    for (const ValueId id : concat.inputs) {
      // On the other axes a part's extents may be other expressions than the whole's. Each run checks them.
      window.shape = program_.values[id].type.shape;
      Binding& part = storage_.bindings[id];
      if (const char* const refusal = find_obstacle(id, whole, window)) {
        if (part.kind == Binding::Kind::kOwn && *refusal)
          part.refusal = fmt::format("not inside '{}': {}", concat.name, refusal);
      } else {
        part = {.kind = Binding::Kind::kPart, .chunk = container.chunk, .region = window, .container = whole};
      }
      window.offset = window.offset + window.shape.at(axis) * window.strides[axis] * window.dtype.size();
    }
  }

  /// Null if there is none; empty for a value that never had bytes of its own to give up.
  const char* find_obstacle(ValueId id, ValueId whole, const Region& window) const {
    const Chunk& own = storage_.chunk_of(id);
    const Chunk& target = storage_.chunk_of(whole);
    if (own.storage == StorageClass::kPersistent || own.storage == StorageClass::kCallerInput) return "";
    if (own.storage == StorageClass::kState || target.storage == StorageClass::kState) return "";
    const Node& producer = program_.nodes[producers_[id].value()];
    if (storage_.bindings[id].kind != Binding::Kind::kOwn || program_.forwarding(producer).view) return "";
    if (own.storage == StorageClass::kCallerOutput) return "it belongs in the caller's buffer";
    if (own.storage == StorageClass::kDynamic || target.storage == StorageClass::kDynamic)
      return "one is dynamic";
    if (own.comp_node != target.comp_node) return "that is on another comp node";
    if (storage_.bindings[id].kept) return "it must last to the end of the run";
    if (own.alignment > 1) return "it needs an alignment of its own";
    if (!is_short(window.offset)) return "the expression for its offset is too long";
    if (!window.is_contiguous()) {
      if (!program_.writes_any_strides(producer)) return "its producer writes only contiguous results";
      if (wanted_contiguous_[id]) return "a reader needs it contiguous";
    }
    return excluded_.contains(id) ? "holding the whole result that early would raise the peak" : nullptr;
  }

  const Program& program_;
  StorageMap storage_;
  const std::set<ValueId>& excluded_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<bool> wanted_contiguous_;
};

}  // namespace

StorageMap forward_parts(const Program& program, StorageMap storage, const std::set<ValueId>& excluded) {
  return PartPlacer(program, std::move(storage), excluded).run();
}

}  // namespace inlay::mem

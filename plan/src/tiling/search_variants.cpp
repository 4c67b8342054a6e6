// A rewrite is made only where its tensor is a good share of the smallest plan so far. So most programs have
// no variant, and a variant is searched again only if its smaller size makes further tensors matter.

#include "search_variants.h"

#include <algorithm>

#include "copy_masks.h"
#include "inlay/mem/classify.h"
#include "inlay/rewrite/count_work.h"
#include "inlay/rewrite/expose_sums.h"
#include "inlay/rewrite/narrow_to_slices.h"
#include "inlay/rewrite/split_norms.h"
#include "make_tiling_graph.h"
#include "passes.h"

namespace inlay::plan {
namespace {

constexpr size_t kMostVariants = 3;
// A tensor matters if it has the smallest plan's bytes divided by these.
constexpr size_t kMaskDivisor = 8;
constexpr size_t kNormDivisor = 16;
constexpr size_t kSumDivisor = 4;
constexpr size_t kLookupDivisor = 4;
/// A variant's tiling is listed if it needs at most this share of the bytes of the smallest so far.
constexpr double kLeastGain = 0.96;

double total_nanoseconds(const TilingGraph& graph) {
  return untiled_nanoseconds(graph, 0, graph.operations.size());
}

class VariantSearch {
 public:
  VariantSearch(const Draft& draft, const GraphOptions& options, WeightCache& cache)
      : draft_(draft), options_(options), cache_(cache), plain_(make_tiling_graph(draft, options)) {}

  std::vector<Tiling> run(double streamed_byte_nanoseconds) && {
    tilings_ = search_tilings(plain_, streamed_byte_nanoseconds);
    for (size_t round = 0; round < kMostVariants; ++round) {
      const size_t least = tilings_.empty() ? draft_.figures.trade_off.arena_bytes : tilings_.back().bytes;
      std::optional<TilingGraph> variant = least > 0 ? next_variant(least) : std::nullopt;
      if (!variant) break;
      const double slowdown = total_nanoseconds(*variant) / total_nanoseconds(plain_);
      for (Tiling& tiling : search_tilings(*std::move(variant), streamed_byte_nanoseconds)) {
        tiling.relative_time *= slowdown;
        if (static_cast<double>(tiling.bytes) <= kLeastGain * static_cast<double>(least))
          add(std::move(tiling));
      }
    }
    return std::move(tilings_);
  }

 private:
  void add(Tiling tiling) {
    while (!tilings_.empty() && tilings_.back().relative_time >= tiling.relative_time) tilings_.pop_back();
    tilings_.push_back(std::move(tiling));
  }

  bool has_large_lookup(size_t least_bytes) const {
    return std::ranges::any_of(plain_.program.nodes, [&](const Node& node) {
      return rewrite::looks_up_large_table(plain_.program, node) &&
             plain_.memory.own_bytes(node.outputs[0]) >= least_bytes;
    });
  }

  /// Absent if it would be the program that was searched last.
  std::optional<TilingGraph> next_variant(size_t least) {
    const KernelTest has_kernel = kernel_test(*draft_.program.cpu, draft_.threads);
    CopiedMasks masks = copy_masks(plain_, least / kMaskDivisor);
    Variant variant{std::move(masks.copies)};
    size_t sites = variant.copies.size();
    Program program = prune(std::move(masks.program));
    // A reader that wants a slice of a mask, as the last token does, now has a copy that can be narrowed.
    if (std::optional<Program> narrowed =
            sites > 0 ? rewrite::narrow_to_slices(program, has_kernel, cache_) : std::nullopt)
      program = prune(*std::move(narrowed));
    program = prune(rewrite::split_norms(std::move(program), least / kNormDivisor, has_kernel, sites));
    program = prune(
        rewrite::expose_sums(std::move(program), least / kSumDivisor, has_kernel, cache_, variant.sums));
    sites += variant.sums.size();
    // Every variant may have lookups in its loops.
    if (sites == 0 && has_large_lookup(least / kLookupDivisor)) sites = 1;
    if (sites <= sites_) return std::nullopt;
    sites_ = sites;
    TilingGraph graph = make_tiling_graph(as_draft(std::move(program)), options_, variant);
    graph.rematerialised = masks.repeats;
    return graph;
  }

  /// Only as far as `make_tiling_graph` reads it. The steps keep their order.
  Draft as_draft(Program program) const {
    Draft variant{.program = choose_kernels(std::move(program), draft_.threads), .threads = draft_.threads};
    variant.storage = mem::classify_storage(
        variant.program, {options_.force_dynamic_alloc, options_.force_output_dynamic_alloc,
                          options_.static_across_comp_nodes, options_.bound_method});
    // What lay in the caller's memory in the default plan is likely to lie there again.
    for (ValueId id = 0; id < draft_.program.values.size(); ++id) {
      const mem::Binding& binding = variant.storage.bindings[id];
      if (binding.kind == mem::Binding::Kind::kNone ||
          draft_.storage.bindings[id].kind == mem::Binding::Kind::kNone)
        continue;
      const mem::StorageClass planned = draft_.storage.chunk_of(id).storage;
      if (planned == mem::StorageClass::kCallerOutput || planned == mem::StorageClass::kCallerInput)
        variant.storage.chunks[binding.chunk].storage = planned;
    }
    return variant;
  }

  const Draft& draft_;
  const GraphOptions& options_;
  WeightCache& cache_;
  const TilingGraph plain_;
  std::vector<Tiling> tilings_;
  /// How many places the last variant changed.
  size_t sites_ = 0;
};

}  // namespace

std::vector<Tiling> search_variants(const Draft& draft, const GraphOptions& options, WeightCache& cache,
                                    double streamed_byte_nanoseconds) {
  return VariantSearch(draft, options, cache).run(streamed_byte_nanoseconds);
}

}  // namespace inlay::plan

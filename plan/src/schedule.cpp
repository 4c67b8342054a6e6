// Chooses the order and the sharing of bytes together, by the peak that each candidate really has.

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "inlay/core/fail.h"
#include "inlay/mem/forwarding.h"
#include "inlay/mem/lifetimes.h"
#include "orders.h"
#include "passes.h"
#include "size_rules.h"

namespace inlay::plan {
namespace {

using mem::Binding;
using mem::StorageMap;

// Trying to take parts out of their concats stops after this many nodes have been looked at.
constexpr size_t kRefinementEffort = 30'000;

class Scheduler {
 public:
  Scheduler(Program program, const StorageMap& separate, const GraphOptions& options,
            size_t order_search_bytes)
      : program_(std::move(program)),
        separate_(separate),
        options_(options),
        order_search_bytes_(order_search_bytes),
        rules_(size_rules(options)) {
    check_total_size();
    if (options.seq_opt.enable_reorder) plain_orders_.push_back(depth_first_order(program_));
    NodeOrder inserted = insertion_order(program_);
    if (plain_orders_.empty() || inserted != plain_orders_[0]) plain_orders_.push_back(std::move(inserted));
  }

  Draft run() && {
    Candidate best = with_best_order({});
    if (const std::set<ValueId> parts = parts_of(best.shared); !parts.empty()) {
      Candidate copying = with_best_order(parts);
      best = without_early_parts(std::move(best));
      if (!best.excluded.empty()) keep_better(best, with_best_order(best.excluded));
      // At an equal peak, parts in place win, since they save the copies.
      keep_better(best, std::move(copying));
    }
    put_in_order(best.order);
    const mem::Timeline timeline(program_);
    Draft draft{.storage = mem::assign_lifetimes(program_, with_overwrites(best.shared, timeline), timeline),
                .threads = options_.threads};
    draft.steps.reserve(program_.nodes.size());
    for (size_t step = 0; step < program_.nodes.size(); ++step)
      draft.steps.push_back({.waits = timeline.waits(step)});
    draft.program = std::move(program_);
    return draft;
  }

 private:
  struct Candidate {
    /// Values that stay out of the concats that read them.
    std::set<ValueId> excluded;
    /// The storage with its parts and views, which do not depend on the order.
    StorageMap shared;
    NodeOrder order;
    /// Live bytes by step.
    std::vector<size_t> live;

    size_t peak() const { return std::ranges::max(live); }
  };

  static void keep_better(Candidate& best, Candidate other) {
    if (other.peak() < best.peak()) best = std::move(other);
  }

  static std::set<ValueId> parts_of(const StorageMap& storage) {
    std::set<ValueId> parts;
    for (ValueId id = 0; id < storage.bindings.size(); ++id) {
      if (storage.bindings[id].kind == Binding::Kind::kPart) parts.insert(id);
    }
    return parts;
  }

  // After this check, sizes can be added and subtracted without overflow.
  void check_total_size() const {
    size_t room = std::numeric_limits<int64_t>::max() / 2;
    const auto take = [&](const mem::Chunk& chunk, const std::string& name) {
      const size_t bytes = std::max(chunk.size.value_or(0), mem::footprint(chunk, rules_));
      if (bytes > room)
        fail("with the {} bytes of '{}', the sum of all sizes overflows 62 bits", bytes, name);
      room -= bytes;
    };
    for (const mem::Chunk& chunk : separate_.chunks) take(chunk, program_.values[*chunk.value].name);
    for (const Node& node : program_.nodes) {
      if (const std::optional<mem::Chunk> scratch = mem::scratch_of(node, rules_)) take(*scratch, node.name);
    }
  }

  void put_in_order(const NodeOrder& order) {
    if (std::ranges::is_sorted(order)) return;
    std::vector<Node> nodes;
    nodes.reserve(order.size());
    for (const size_t index : order) nodes.push_back(std::move(program_.nodes[index]));
    program_.nodes = std::move(nodes);
  }

  StorageMap share(const std::set<ValueId>& excluded) const {
    const bool places_parts = runs_in_place(options_) && options_.seq_opt.enable_concat_in_place;
    return mem::forward_views(program_,
                              places_parts ? mem::forward_parts(program_, separate_, excluded) : separate_,
                              options_.seq_opt.enable_mem_plan_opt);
  }

  /// Grants the overwrites that the nodes' present order allows.
  StorageMap with_overwrites(const StorageMap& shared, const mem::Timeline& timeline) const {
    return mem::forward_overwrites(program_, shared, timeline, runs_in_place(options_));
  }

  /// The live bytes during each step of `order`.
  std::vector<size_t> measure(const StorageMap& shared, const NodeOrder& order) {
    put_in_order(order);
    const mem::Timeline timeline(program_);
    const mem::LiveModel model = mem::model_live_bytes(program_, with_overwrites(shared, timeline), rules_);
    std::vector<size_t> live = mem::count_live_bytes(model, mem::find_chunk_uses(model, &timeline)).during;
    NodeOrder back(order.size());
    for (size_t step = 0; step < order.size(); ++step) back[order[step]] = step;
    put_in_order(back);
    return live;
  }

  Candidate with_best_order(const std::set<ValueId>& excluded) {
    Candidate best{excluded, share(excluded)};
    const auto consider = [&](NodeOrder order) {
      if (order == best.order) return;
      std::vector<size_t> live = measure(best.shared, order);
      if (!best.live.empty() && std::ranges::max(live) >= best.peak()) return;
      best.order = std::move(order);
      best.live = std::move(live);
    };
    std::ranges::for_each(plain_orders_, consider);
    const GraphOptions::SeqOpt& seq_opt = options_.seq_opt;
    if (seq_opt.enable_reorder && seq_opt.order_effort > 0)
      consider(searched_order(program_, best.shared, best.order, options_, order_search_bytes_));
    return best;
  }

  /// By chunk, the parts that are written no later than the first peak step, and whose concat runs after it.
  std::map<mem::ChunkId, std::vector<ValueId>> early_parts(const Candidate& candidate) const {
    const auto peak_step =
        static_cast<size_t>(std::ranges::max_element(candidate.live) - candidate.live.begin());
    std::set<ValueId> written;
    for (size_t step = 0; step <= peak_step; ++step) {
      const std::vector<ValueId>& outputs = program_.nodes[candidate.order[step]].outputs;
      written.insert(outputs.begin(), outputs.end());
    }
    std::map<mem::ChunkId, std::vector<ValueId>> early;
    for (const ValueId id : written) {
      const Binding& binding = candidate.shared.bindings[id];
      if (binding.kind == Binding::Kind::kPart && !written.contains(binding.container))
        early[binding.chunk].push_back(id);
    }
    return early;
  }

  // A concat's whole result is alive from its first part on. Where that sets the peak, those parts are
  // copied.
  Candidate without_early_parts(Candidate best) {
    const auto height = [](const Candidate& candidate) {
      return std::pair(candidate.peak(), std::ranges::count(candidate.live, candidate.peak()));
    };
    size_t tries = kRefinementEffort / program_.nodes.size();
    for (bool has_improved = true; has_improved;) {
      has_improved = false;
      for (const auto& [chunk, parts] : early_parts(best)) {
        if (tries-- == 0) return best;
        Candidate trial{.excluded = best.excluded, .order = best.order};
        trial.excluded.insert(parts.begin(), parts.end());
        trial.shared = share(trial.excluded);
        trial.live = measure(trial.shared, trial.order);
        has_improved = height(trial) < height(best);
        if (!has_improved) continue;
        best = std::move(trial);
        break;
      }
    }
    return best;
  }

  Program program_;
  const StorageMap& separate_;
  const GraphOptions& options_;
  size_t order_search_bytes_;
  mem::SizeRules rules_;
  std::vector<NodeOrder> plain_orders_;
};

}  // namespace

bool runs_in_place(const GraphOptions& options) {
  const GraphOptions::SeqOpt& seq_opt = options.seq_opt;
  return seq_opt.enable_mem_plan_opt && seq_opt.enable_mem_reuse_alloc && seq_opt.enable_inplace;
}

Draft schedule(Program program, const mem::StorageMap& separate, const GraphOptions& options,
               size_t order_search_bytes) {
  return Scheduler(std::move(program), separate, options, order_search_bytes).run();
}

}  // namespace inlay::plan

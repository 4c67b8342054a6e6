#include "parts.h"

namespace inlay::mem {
namespace {

/// An item and the later ones that overlap it, directly or through each other.
struct Run {
  int end;   // One past its last item.
  int last;  // One past its last section.
  bool shiftable;
};

std::vector<Run> runs_from_each_item(const Problem& whole) {
  std::vector<Run> runs(whole.size());
  for (int i = whole.size() - 1; i >= 0; --i) {
    const Item& item = whole.items[i];
    Run run{i + 1, item.span.last, whole.is_plain(item) && item.alignment == 1};
    while (run.end < whole.size() && whole.items[run.end].span.first < run.last) {
      const Run& next = runs[run.end];
      run = {next.end, std::max(run.last, next.last), run.shiftable && next.shiftable};
    }
    runs[i] = run;
  }
  return runs;
}

}  // namespace

Split split_into_parts(const Problem& whole) {
  struct Shelf {
    int end;  // The items before this one lie on it.
    int64_t level;
  };
  const std::vector<Run> runs = runs_from_each_item(whole);
  Split split{.offsets = Offsets(whole.size())};
  std::vector<Shelf> shelves = {{whole.size(), 0}};
  for (int i = 0; i < whole.size();) {
    while (shelves.back().end <= i) shelves.pop_back();
    const int64_t base = shelves.back().level;
    const Run& run = runs[i];
    if (run.shiftable && run.last == whole.items[i].span.last) {
      shelves.push_back({run.end, base + whole.items[i].size});
      split.offsets[i++] = base;
      continue;
    }
    ProblemBuilder builder;
    while (i < run.end) builder.add(whole, i++);
    split.parts.push_back({std::move(builder).finish(), base});
  }
  return split;
}

}  // namespace inlay::mem

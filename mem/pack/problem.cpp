#include "problem.h"

#include <numeric>
#include <tuple>

namespace inlay::mem {
namespace {

/// Dropping every item as far as it goes leaves offsets that are sums of sizes, pins and window edges,
/// rounded up to alignments. So the unit must divide all sizes, pins and window edges, and must divide or be
/// a multiple of each alignment.
int64_t common_unit(const Problem& problem) {
  int64_t unit = 0;
  for (const Piece& piece : problem.pieces) unit = std::gcd(std::gcd(piece.low, piece.high), unit);
  for (const Item& item : problem.items) {
    unit = std::gcd(std::gcd(item.size, item.pinned() ? item.pin : 0), unit);
  }
  for (int64_t previous = 0; previous != unit;) {
    previous = unit;
    for (const Item& item : problem.items) {
      if (unit % item.alignment != 0) unit = std::gcd(unit, item.alignment);
    }
  }
  return std::max<int64_t>(unit, 1);
}

void divide_by_unit(Problem& problem) {
  const int64_t unit = problem.unit = common_unit(problem);
  for (Piece& piece : problem.pieces) {
    piece.low /= unit;
    piece.high /= unit;
  }
  for (Item& item : problem.items) {
    item.size /= unit;
    item.alignment = std::max<int64_t>(item.alignment / unit, 1);
    if (item.pinned()) item.pin /= unit;
  }
}

void pad_to_grain(Problem& problem) {
  int64_t grain = 0;
  for (const Item& item : problem.items) grain = std::gcd(grain, item.alignment);
  for (const Piece& piece : problem.pieces) grain = std::gcd(grain, piece.low);
  problem.grain = std::max<int64_t>(grain, 1);
  for (Piece& piece : problem.pieces) piece.high = round_up(piece.high, problem.grain);
}

}  // namespace

bool Problem::is_solid(const Item& item) const {
  const Piece& piece = pieces[item.first_piece];
  return item.piece_count == 1 && piece.low == 0 && piece.high >= item.size;
}

bool Problem::all_solid() const {
  return std::ranges::all_of(items, [&](const Item& item) { return is_solid(item); });
}

bool Problem::all_plain() const {
  return std::ranges::all_of(items, [&](const Item& item) { return is_plain(item); });
}

std::optional<std::pair<Piece, Piece>> Problem::collision(int a, int64_t a_offset, int b,
                                                          int64_t b_offset) const {
  if (!items[a].span.meets(items[b].span)) return std::nullopt;
  for (const Piece& p : pieces_of(items[a])) {
    for (const Piece& q : pieces_of(items[b])) {
      if (p.span.meets(q.span) && a_offset + p.low < b_offset + q.high &&
          b_offset + q.low < a_offset + p.high) {
        return std::pair(p, q);
      }
    }
  }
  return std::nullopt;
}

std::vector<int64_t> Problem::loads() const {
  std::vector<int64_t> loads(sections + 1);
  for (const Piece& piece : pieces) {
    loads[piece.span.first] += piece.high - piece.low;
    loads[piece.span.last] -= piece.high - piece.low;
  }
  loads.pop_back();
  std::partial_sum(loads.begin(), loads.end(), loads.begin());
  return loads;
}

int64_t Problem::lower_bound() const {
  if (items.empty()) return 0;
  const std::vector<int64_t> load = loads();
  const auto peak = std::ranges::max_element(load);
  const int section = static_cast<int>(peak - load.begin());
  int64_t highest_end = 0;
  int64_t padding = 0;  // That of the topmost item does not count towards the height.
  for (const Item& item : items) {
    highest_end = std::max(highest_end, item.size + (item.pinned() ? item.pin : 0));
    if (item.span.meets({section, section + 1})) {
      padding = std::max(padding, round_up(item.size, grain) - item.size);
    }
  }
  return std::max(highest_end, *peak - padding);
}

int64_t Problem::height(const Offsets& offsets) const {
  int64_t height = 0;
  for (int i = 0; i < size(); ++i) height = std::max(height, offsets[i] + items[i].size);
  return height;
}

std::vector<Stretch> stretches_of(const Buffer& buffer) {
  std::vector<Gap> gaps = buffer.gaps;
  std::erase_if(gaps, [](const Gap& gap) { return gap.lower == gap.upper; });
  std::ranges::sort(gaps, {}, &Gap::lower);
  std::vector<Stretch> stretches;
  int64_t time = buffer.lower;
  for (const Gap& gap : gaps) {
    stretches.push_back({time, gap.lower, 0, buffer.size});
    stretches.push_back({gap.lower, gap.upper, gap.window_begin, gap.window_end});
    time = gap.upper;
  }
  stretches.push_back({time, buffer.upper, 0, buffer.size});
  std::erase_if(stretches, [](const Stretch& s) { return s.lower == s.upper || s.low == s.high; });
  return stretches;
}

void ProblemBuilder::add(Item item, std::span<const Stretch> stretches) {
  item.first_piece = static_cast<int>(problem_.pieces.size());
  item.piece_count = static_cast<int>(stretches.size());
  problem_.items.push_back(item);
  for (const Stretch& stretch : stretches) {
    const int piece = static_cast<int>(problem_.pieces.size());
    edges_.push_back({stretch.lower, true, piece});
    edges_.push_back({stretch.upper, false, piece});
    problem_.pieces.push_back({.low = stretch.low, .high = stretch.high});
  }
}

void ProblemBuilder::add(const Problem& whole, int index) {
  Item item = whole.items[index];
  std::vector<Stretch> stretches;
  for (const Piece& piece : whole.pieces_of(item)) {
    stretches.push_back({piece.span.first, piece.span.last, piece.low, std::min(piece.high, item.size)});
  }
  item.source = index;
  add(item, stretches);
}

/// A section ends only where an end follows a start, so each is a maximal set of live pieces.
void ProblemBuilder::cut_into_sections() {
  std::ranges::sort(edges_, {}, [](const Edge& edge) { return std::pair(edge.time, edge.starts); });
  bool growing = false;
  for (const Edge& edge : edges_) {
    if (growing && !edge.starts) ++problem_.sections;
    growing = edge.starts;
    Span& span = problem_.pieces[edge.piece].span;
    (edge.starts ? span.first : span.last) = problem_.sections;
  }
  for (Item& item : problem_.items) {
    item.span = problem_.pieces_of(item).front().span.joined(problem_.pieces_of(item).back().span);
  }
}

Problem ProblemBuilder::finish() && {
  cut_into_sections();
  divide_by_unit(problem_);
  pad_to_grain(problem_);
  // Also makes the height independent of the order in which the buffers came.
  std::ranges::sort(problem_.items, {}, [](const Item& item) {
    return std::tuple(item.span.first, -item.span.last, -item.size, item.alignment, item.pin, item.source);
  });
  return std::move(problem_);
}

Problem make_problem(std::span<const Buffer> buffers) {
  ProblemBuilder builder;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::vector<Stretch> stretches = stretches_of(buffers[i]);
    if (stretches.empty()) continue;
    builder.add({.size = buffers[i].size,
                 .alignment = buffers[i].alignment,
                 .pin = buffers[i].offset.value_or(kNoOffset),
                 .hint = buffers[i].hint.value_or(kNoOffset),
                 .source = static_cast<int>(i)},
                stretches);
  }
  return std::move(builder).finish();
}

}  // namespace inlay::mem

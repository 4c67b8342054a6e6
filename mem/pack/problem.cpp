#include "problem.h"

#include <algorithm>
#include <numeric>

namespace inlay::mem {
namespace {

/// Dropping every buffer as far as it goes leaves offsets that are sums of sizes, pins and window edges,
/// rounded up to alignments. So the unit divides the former, and divides or is a multiple of each alignment.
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
  if (unit == 1) return;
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

/// The start or the end of a piece.
struct Edge {
  int64_t time;
  bool starts;
  int piece;
};

/// A section ends only where an end follows a start, so each is a maximal set of live pieces.
void cut_into_sections(Problem& problem, std::vector<Edge> edges) {
  std::ranges::sort(edges, {}, [](const Edge& edge) { return std::pair(edge.time, edge.starts); });
  bool growing = false;
  for (const Edge& edge : edges) {
    if (growing && !edge.starts) ++problem.sections;
    growing = edge.starts;
    Piece& piece = problem.pieces[edge.piece];
    (edge.starts ? piece.first : piece.last) = problem.sections;
  }
  for (Item& item : problem.items) {
    item.first = problem.pieces_of(item).front().first;
    item.last = problem.pieces_of(item).back().last;
  }
}

}  // namespace

std::vector<int64_t> Problem::loads() const {
  std::vector<int64_t> loads(sections + 1);
  for (const Piece& piece : pieces) {
    loads[piece.first] += piece.high - piece.low;
    loads[piece.last] -= piece.high - piece.low;
  }
  loads.pop_back();
  std::partial_sum(loads.begin(), loads.end(), loads.begin());
  return loads;
}

int64_t Problem::lower_bound() const {
  int64_t bound = 0;
  for (const int64_t load : loads()) bound = std::max(bound, load);
  for (const Item& item : items) bound = std::max(bound, item.size + (item.pinned() ? item.pin : 0));
  return bound;
}

int64_t Problem::height(const Offsets& offsets) const {
  int64_t height = 0;
  for (int i = 0; i < size(); ++i) height = std::max(height, offsets[i] + items[i].size);
  return height;
}

std::vector<Gap> occupied_parts(const Buffer& buffer) {
  std::vector<Gap> gaps = buffer.gaps;
  std::erase_if(gaps, [](const Gap& gap) { return gap.lower == gap.upper; });
  std::ranges::sort(gaps, {}, &Gap::lower);
  std::vector<Gap> parts;
  int64_t time = buffer.lower;
  for (const Gap& gap : gaps) {
    parts.push_back({time, gap.lower, 0, buffer.size});
    parts.push_back(gap);
    time = gap.upper;
  }
  parts.push_back({time, buffer.upper, 0, buffer.size});
  std::erase_if(parts, [](const Gap& p) { return p.lower == p.upper || p.window_begin == p.window_end; });
  return parts;
}

Problem make_problem(std::span<const Buffer> buffers) {
  Problem problem;
  problem.items.reserve(buffers.size());
  problem.pieces.reserve(buffers.size());
  std::vector<Edge> edges;
  edges.reserve(2 * buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::vector<Gap> parts = occupied_parts(buffers[i]);
    if (parts.empty()) continue;
    problem.items.push_back({.size = buffers[i].size,
                             .alignment = buffers[i].alignment,
                             .pin = buffers[i].offset.value_or(kNoOffset),
                             .source = static_cast<int>(i),
                             .first_piece = static_cast<int>(problem.pieces.size()),
                             .piece_count = static_cast<int>(parts.size())});
    for (const Gap& part : parts) {
      const int piece = static_cast<int>(problem.pieces.size());
      edges.push_back({part.lower, true, piece});
      edges.push_back({part.upper, false, piece});
      problem.pieces.push_back({.low = part.window_begin, .high = part.window_end});
    }
  }
  cut_into_sections(problem, std::move(edges));
  divide_by_unit(problem);
  return problem;
}

}  // namespace inlay::mem

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "inlay/mem/buffers_csv.h"
#include "inlay/report/report.h"
#include "inlay/report/wording.h"

namespace inlay::report {
namespace {

/// A spreadsheet computes a cell that starts like a formula, and in some locales a semicolon starts a cell.
std::string inert_cell(std::string_view name) {
  std::string cell;
  for (const char c : printable(name)) cell += c == ';' ? std::string("\\x3b") : std::string(1, c);
  const size_t start = cell.find_first_not_of(' ');
  const bool is_formula = start != std::string::npos && cell.find_first_of("=+-@") == start;
  return is_formula ? "'" + cell : cell;
}

/// Tells equal names apart, as "x", "x#2", "x#3".
class UniqueIds {
 public:
  std::string take(const std::string& name) {
    std::string id = name;
    while (!uses_.try_emplace(id, 1).second) id = fmt::format("{}#{}", name, ++uses_[name]);
    return id;
  }

 private:
  std::unordered_map<std::string, size_t> uses_;
};

/// The alignment that all chunks have. The arena's own is that of the most demanding one.
int64_t common_alignment(const PlanSummary::Arena& arena) {
  size_t alignment = std::gcd(arena.alignment, arena.bytes);
  for (const PlanSummary::Chunk& chunk : arena.chunks) alignment = std::gcd(alignment, chunk.offset);
  return std::max<int64_t>(static_cast<int64_t>(alignment), 1);
}

int64_t round_up(int64_t bytes, int64_t alignment) { return (bytes + alignment - 1) / alignment * alignment; }

}  // namespace

void write_csv(std::ostream& out, const PlanSummary& plan) {
  std::vector<mem::Buffer> buffers;
  UniqueIds ids;
  int64_t base = 0;
  for (const PlanSummary::Arena& arena : plan.arenas) {
    const int64_t alignment = common_alignment(arena);
    base = round_up(base, alignment);
    for (const PlanSummary::Chunk& chunk : arena.chunks) {
      if (chunk.size == 0) continue;
      buffers.push_back({.id = ids.take(inert_cell(chunk.vars.at(0).name)),
                         .lower = static_cast<int64_t>(chunk.first_step),
                         .upper = static_cast<int64_t>(chunk.end_step),
                         .size = round_up(static_cast<int64_t>(chunk.size), alignment),
                         .alignment = alignment,
                         .offset = base + static_cast<int64_t>(chunk.offset)});
    }
    base += static_cast<int64_t>(arena.bytes);
  }
  mem::write_buffers_csv(out, buffers);
}

}  // namespace inlay::report

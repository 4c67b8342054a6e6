#pragma once

#include <iosfwd>
#include <span>
#include <string>

#include "inlay/plan/summary.h"

/// A plan for people and for programs. Names may hold any bytes: in each form they stay mere text.
namespace inlay::report {

/// A screenful: each arena and what is alive at its peak, the totals, the dynamic tensors and the estimate.
std::string to_text(const PlanSummary& plan);

/// One object on one line, in ASCII. docs/cli.md lists its fields.
std::string to_json(const PlanSummary& plan);

/// The chunks as the buffer CSV that `inlay pack` reads, with their offsets, and with sizes rounded up to
/// the alignment. Several arenas are laid end to end.
void write_csv(std::ostream& out, const PlanSummary& plan);

struct NamedEstimate {
  /// The function or graph that it describes.
  std::string name;
  MemoryEstimate estimate;
};

/// A paragraph for each: allocations without and with planning, their ratio, and those of unknown size.
std::string to_text(const NamedEstimate& estimate);
std::string to_text(std::span<const NamedEstimate> estimates);

}  // namespace inlay::report

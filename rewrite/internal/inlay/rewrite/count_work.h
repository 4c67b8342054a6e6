#pragma once

#include "inlay/core/program.h"

namespace inlay::rewrite {

struct Work {
  /// Two for each multiply-add of a product. Other maths is bound by memory, and counts as 0.
  Dim flops;
  /// Of the inputs and outputs together. A gather's table counts only as far as it is read.
  Dim bytes;
};

/// A figure is unknown if it depends on data or does not fit 64 bits.
Work count_work(const Program& program, const Node& node);

/// Whether the node picks rows from a constant of over 1 MiB. As a step of its own, such a lookup needs only
/// the rows that it picks.
bool looks_up_large_table(const Program& program, const Node& node);

}  // namespace inlay::rewrite

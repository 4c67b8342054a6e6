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

}  // namespace inlay::rewrite

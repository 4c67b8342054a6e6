#pragma once

namespace inlay::bench {

/// What one core does on independent float32 multiply-adds in registers, in GFLOP/s.
double fma_peak();

}  // namespace inlay::bench

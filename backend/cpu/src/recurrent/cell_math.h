#pragma once

// What recurrent cells do with their gates' sums.

#include "inlay/opr/recurrence_op.h"

namespace inlay::cpu {

/// Some hidden units of one sequence. Each array may be read and written up to a whole vector.
struct CellUnits {
  int64_t count;
  /// The distance from a gate's sums to the next one's, and likewise between peepholes.
  ptrdiff_t gate_stride;
  float* sums;
  /// An LSTM's cell state. In a GRU, what the reset gate scales: the recurrent part of the candidate's sum,
  /// or else room for the scaled state.
  float* carried;
  /// Null for none.
  const float* peepholes;
  const float* previous;
  float* next;
};

struct CellMath {
  using Function = void (*)(const opr::RecurrenceOp::Param& param, const CellUnits& units);

  Function simple;
  Function lstm;
  /// A GRU's update and reset gates, which leaves in `carried` what the latter has scaled; and then the rest.
  Function gru_gates;
  Function gru_state;

  static const CellMath& get();
};

}  // namespace inlay::cpu

// What the kernels of convolutions and matrix products share. Each multiplies a matrix with a row for each window,
// which is never stored, by a matrix of weights. There is one such product for each instance: a group, or a matrix of
// a batch. Every sum is made in the order of its terms.
//
// The host writes `prologue`, `epilogue`, `data_zero` and `weight_zero`, and defines SUM and IS_PACKED.

#define PRODUCT_PARAMETERS                                                                                    \
  TENSOR(result), TENSOR(input), TENSOR(weights), Walk rows, Walk instances, int first_instance, int first_weight, \
      int columns, Offsets column_steps, Window window, Packed packed, PrologueSteps prologue_steps OPERANDS PROLOGUE

#if IS_PACKED
#define FIND_COLUMN(at, matrix, column) find_column(AT(weights), &packed, matrix, column)
#define WEIGHT(column, place) packed_weight(column, &packed, place)
#else
typedef struct {
  int unused;
} Packed;
typedef int Column;
#define FIND_COLUMN(at, matrix, column) ((column) * column_steps.of[WEIGHTS] + at.of[WEIGHTS])
#define WEIGHT(column, place) load_weights(column + (place))
#endif

// A weight's row if it is packed, and otherwise its offset in a column.
INLINE int place_of_weight(const Window* window, Term term, int first) {
  int place = first + term.channel * window->weight_step;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) place += term.tap[axis] * window->axes[axis].weight_step;
  return place;
}

#define INPUT_AT(offset, channel, zero) (prologue(load_input(offset), channel, &prologue_steps PASS_PROLOGUE) - zero)

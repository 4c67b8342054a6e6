// Where attention's matrices lie. There is a slot for the result and for each input.

enum { RESULT, QUERY, KEY, VALUE, FIRST_OPERAND };

typedef struct {
  int queries;
  int keys;
  int size;
  int width;
  Offsets row_steps;
  Offsets column_steps;
  // The batch axes, the innermost first. A slot moves on after `repeats` positions.
  struct {
    int extent;
    Offsets steps;
    Offsets repeats;
  } axes[AXES];
} Shape;

INLINE Offsets locate_head(const Shape* shape, uint number) {
  Offsets at = {{0}};
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    const uint index = number % shape->axes[axis].extent;
    number /= shape->axes[axis].extent;
#pragma unroll
    for (int slot = 0; slot < SLOTS; ++slot)
      at.of[slot] += index / shape->axes[axis].repeats.of[slot] * shape->axes[axis].steps.of[slot];
  }
  return at;
}

#define ELEMENT_IN(shape, slot, row, column) \
  (head.of[slot] + (row) * (shape)->row_steps.of[slot] + (column) * (shape)->column_steps.of[slot])
#define ELEMENT(slot, row, column) ELEMENT_IN(&shape, slot, row, column)

// An expression for each lane's row.
#define BY_ROW(f) (float8)(f(rows.s0), f(rows.s1), f(rows.s2), f(rows.s3), f(rows.s4), f(rows.s5), f(rows.s6), f(rows.s7))

// An item makes one result. On each of PADDED axes, a slot has its position relative to the input's first kept one.

enum { RESULT, INPUT, POSITION };

typedef struct {
  struct {
    // How many positions the input keeps, and where this call's input has the first of them.
    int count;
    int first;
    int step;
  } of[PADDED];
} PaddedAxes;

// Brings a position outside [0, count) inside.
INLINE int repeated_position(int position, int count) {
  if (WRAPS) return (position % count + count) % count;
  if (!REFLECTS || count == 1) return clamp(position, 0, count - 1);
  const int phase = abs(position) % (2u * count - 2);
  return phase < count ? phase : 2u * count - 2 - phase;
}

KERNEL pad(TENSOR(result), TENSOR(input), TENSOR(value), Walk walk, PaddedAxes axes) {
  if (get_global_id(0) >= walk.count) return;
  const Offsets at = locate(&walk, get_global_id(0));
  int offset = at.of[INPUT];
  bool is_filled = false;
#pragma unroll
  for (int i = 0; i < PADDED; ++i) {
    int position = at.of[POSITION + i];
    if (position < 0 || position >= axes.of[i].count) {
      is_filled |= FILLS || axes.of[i].count <= 0;
      position = is_filled ? 0 : repeated_position(position, axes.of[i].count);
    }
    offset += (axes.of[i].first + position) * axes.of[i].step;
  }
  store_result(at.of[RESULT], is_filled ? load_value(0) : load_input(offset));
}

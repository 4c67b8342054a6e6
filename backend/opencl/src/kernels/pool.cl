// An item makes one result. With `counted`, an average counts the padding in front of these indices too.

typedef struct {
  int of[3];
} Ends;

KERNEL pool(TENSOR(result), TENSOR(input), Walk walk, Window window, Ends counted) {
  const uint item = get_global_id(0);
  if (item >= walk.count) return;
  const Offsets at = locate(&walk, item);
  input_type total = 0;
  float rest = 0;
  int count = 0;
  Term term = {0};
  FOR_EACH_TAP(term, window) {
    int offset;
    if (find_input(&window, &at, term, &offset)) {
      const input_type x = load_input(offset);
#if IS_MAX
      total = count == 0 || x > total || x != x ? x : total;
#else
      add_exactly(&total, &rest, x);
#endif
      ++count;
    } else if (COUNTS_PADS) {
      bool counts = true;
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) counts &= index_of_tap(&window, &at, term, axis) < counted.of[axis];
      count += counts;
    }
  }
  // A window of padding alone has the mean 0, and the lowest finite value as its maximum.
  store_result(at.of[RESULT], IS_MAX ? (count == 0 ? LOWEST : total) : total / max(count, 1));
}

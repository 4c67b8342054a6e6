typedef struct {
  input_type value;
  // -1 for none.
  int index;
} Candidate;

// NaN beats every number.
INLINE bool beats(input_type a, input_type b) { return b == b && !(LARGEST ? a <= b : a >= b); }

INLINE Candidate better(Candidate a, Candidate b) {
  if (a.index < 0 || b.index < 0) return a.index < 0 ? b : a;
  if (beats(a.value, b.value) || beats(b.value, a.value)) return beats(a.value, b.value) ? a : b;
  return (a.index > b.index) == LAST_OF_EQUALS ? a : b;
}

JOIN_IN_GROUP(best_in_group, Candidate, better)

KERNEL arg_best(TENSOR(result), TENSOR(input), Walk rows, Walk along) {
  local Candidate shared[GROUP];
  const Offsets row = locate(&rows, get_group_id(0));
  Candidate best = {0, -1};
  FOR_EACH_ELEMENT(i) {
    const Candidate next = {load_input(locate_from(row, &along, i).of[INPUT]), i};
    best = better(best, next);
  }
  best = best_in_group(best, shared);
  if (get_local_id(0) == 0) store_result(row.of[RESULT], max(best.index, 0));
}

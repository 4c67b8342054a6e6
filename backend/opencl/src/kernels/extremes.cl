JOIN_IN_GROUP(peak_in_group, float, fmax)

// How far the elements reach above 0 and below it. NaN does not count. All elements are one row, so `rows` is empty.
KERNEL extremes(TENSOR(result), TENSOR(input), Walk rows, Walk along, int entry_step) {
  local float shared[GROUP];
  float above = 0;
  float below = 0;
  FOR_EACH_ELEMENT(i) {
    const float x = load_input(locate(&along, i).of[INPUT]);
    above = x > above ? x : above;
    below = -x > below ? -x : below;
  }
  above = peak_in_group(above, shared);
  below = peak_in_group(below, shared);
  if (get_local_id(0) > 0) return;
  store_result(0, above);
  store_result(entry_step, below);
}

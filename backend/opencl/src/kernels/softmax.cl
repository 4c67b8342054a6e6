JOIN_IN_GROUP(peak_in_group, float, fmax)

KERNEL softmax(TENSOR(result), TENSOR(input), Walk rows, Walk along) {
  local float shared[GROUP];
  const Offsets row = locate(&rows, get_group_id(0));
  float peak = -INFINITY;
  FOR_EACH_ELEMENT(i) peak = fmax(peak, load_input(locate_from(row, &along, i).of[INPUT]));
  peak = peak_in_group(peak, shared);
  SUM_OF_ROW(total, exp(x - peak))
  const float term = IS_LOG ? log(total) : 1 / total;
  FOR_EACH_ELEMENT(i) {
    const Offsets at = locate_from(row, &along, i);
    const float shifted = load_input(at.of[INPUT]) - peak;
    store_result(at.of[RESULT], IS_LOG ? shifted - term : exp(shifted) * term);
  }
}

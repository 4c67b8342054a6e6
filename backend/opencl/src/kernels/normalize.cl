KERNEL standardize(TENSOR(result), TENSOR(input), Walk rows, Walk along, TENSOR(scale), TENSOR(bias), float epsilon) {
  local float shared[GROUP];
  const Offsets row = locate(&rows, get_group_id(0));
#if CENTERS
  SUM_OF_ROW(sum, x)
  const float center = sum / along.count;
#else
  const float center = 0;
#endif
  SUM_OF_ROW(squares, (x - center) * (x - center))
  const float factor = 1 / sqrt(squares / along.count + epsilon);
  FOR_EACH_ELEMENT(i) {
    const Offsets at = locate_from(row, &along, i);
    const float standard = (load_input(at.of[INPUT]) - center) * factor;
    store_result(at.of[RESULT], multiply_add(standard, load_scale(at.of[SCALE]), load_bias(at.of[BIAS])));
  }
}

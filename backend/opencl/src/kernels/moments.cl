// The deviations from a rounded mean are small, and their own mean tells what that rounding took.
KERNEL moments(TENSOR(result), TENSOR(input), Walk rows, Walk along, int entry_step) {
  local float shared[GROUP];
  const Offsets row = locate(&rows, get_group_id(0));
  const float count = max(along.count, 1);
  SUM_OF_ROW(sum, x)
  const float center = sum / count;
  SUM_OF_ROW(deviations, x - center)
  const float shift = isfinite(center) ? deviations / count : 0;
  SUM_OF_ROW(squares, (x - center - shift) * (x - center - shift))
  if (get_local_id(0) > 0) return;
  store_result(row.of[RESULT], center);
  store_result(row.of[RESULT] + entry_step, shift);
  store_result(row.of[RESULT] + 2 * entry_step, squares / count);
}

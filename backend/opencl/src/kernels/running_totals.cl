// Unlike the other kernels of rows, an item takes a whole row.
KERNEL running_totals(TENSOR(result), TENSOR(input), Walk rows, Walk along) {
  if (get_global_id(0) >= rows.count) return;
  const Offsets row = locate(&rows, get_global_id(0));
  TOTAL total = MULTIPLIES;
  float rest = 0;
  for (int i = 0; i < along.count; ++i) {
    const Offsets at = locate_from(row, &along, REVERSES ? along.count - 1 - i : i);
    const TOTAL before = total;
    const TOTAL x = load_input(at.of[INPUT]);
#if IS_FLOAT && !MULTIPLIES
    add_exactly(&total, &rest, x);
#else
    total = MULTIPLIES ? total * x : total + x;
#endif
    store_result(at.of[RESULT], IS_EXCLUSIVE ? before : total);
  }
}

// An item looks at one element of the cache, and leaves it alone if it lies before the new rows.

enum { RESULT, ROWS, LENGTHS, POSITION };

KERNEL write_cache(TENSOR(result), TENSOR(rows), TENSOR(lengths), TENSOR(fault), Walk walk, int capacity, int count,
                   int row_step) {
  if (get_global_id(0) >= walk.count) return;
  const Offsets at = locate(&walk, get_global_id(0));
  const long length = load_lengths(at.of[LENGTHS]);
  if (length < 1 || length > capacity) {
    report_fault(AT(fault), BAD_LENGTH, 0, length, capacity);
    return;
  }
  const int row = at.of[POSITION] - (max((int)length, count) - count);
  if (row >= 0) store_result(at.of[RESULT], row < count ? load_rows(at.of[ROWS] + row * row_step) : 0);
}

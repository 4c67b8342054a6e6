// The host defines TOTAL, JOIN and NEUTRAL, and FINISH, which turns a total into the result.

JOIN_IN_GROUP(join_in_group, TOTAL, JOIN)

KERNEL reduce(TENSOR(result), TENSOR(input), Walk rows, Walk along) {
  local TOTAL shared[GROUP];
  const Offsets row = locate(&rows, get_group_id(0));
#if SUMS_FLOATS
  SUM_OF_ROW(total, x)
#else
  TOTAL total = NEUTRAL;
  FOR_EACH_ELEMENT(i) total = JOIN(total, (TOTAL)load_input(locate_from(row, &along, i).of[INPUT]));
  total = join_in_group(total, shared);
#endif
  if (get_local_id(0) == 0) store_result(row.of[RESULT], FINISH(total, along.count));
}

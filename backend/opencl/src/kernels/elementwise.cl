// The host writes `formula`, which reads operand i at slot i + 1.

KERNEL elementwise(TENSOR(result), Walk walk OPERANDS) {
  const uint item = get_global_id(0);
  if (item >= walk.count) return;
  const Offsets at = locate(&walk, item);
  store_result(at.of[0], formula(at PASS_OPERANDS));
}

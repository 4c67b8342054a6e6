// Gathers and scatters walk the picked elements, and find each one's place in the data by DEPTH indices.

enum { PICKED, DATA, INDICES };

// The axes of the data that the indices pick along.
typedef struct {
  int first_axis;
  int index_step;
  struct {
    int extent;
    int step;
  } axes[DEPTH];
} Picking;

// False, after a report, if an index lies outside its axis.
INLINE bool pick(const Picking* picking, Offsets at, int* offset, TENSOR(indices), TENSOR(fault)) {
  *offset = 0;
#pragma unroll
  for (int i = 0; i < DEPTH; ++i) {
    const long index = load_indices(at.of[INDICES] + i * picking->index_step);
    const int extent = picking->axes[i].extent;
    if (index < -extent || index >= extent) {
      report_fault(AT(fault), BAD_INDEX, picking->first_axis + i, index, extent);
      return false;
    }
    *offset += (int)(index < 0 ? index + extent : index) * picking->axes[i].step;
  }
  return true;
}

#if defined(UPDATE)
// Updates may land on one element, so an item makes in order all those that differ only in their indices.
KERNEL scatter(TENSOR(data), TENSOR(picked), TENSOR(indices), TENSOR(fault), Walk apart, Walk in_turn,
               Picking picking) {
  if (get_global_id(0) >= apart.count) return;
  const Offsets start = locate(&apart, get_global_id(0));
  for (int i = 0; i < in_turn.count; ++i) {
    const Offsets at = locate_from(start, &in_turn, i);
    int offset;
    if (!pick(&picking, at, &offset, PASS(indices), PASS(fault))) return;
    offset += at.of[DATA];
    store_data(offset, UPDATE(load_data(offset), load_picked(at.of[PICKED])));
  }
}
#elif defined(ROWS_ARE_COLUMNS)
// For a packed table. The DATA slot is the place within a row.
KERNEL gather(TENSOR(picked), TENSOR(data), TENSOR(indices), TENSOR(fault), Walk walk, Picking picking,
              Packed packed) {
  if (get_global_id(0) >= walk.count) return;
  const Offsets at = locate(&walk, get_global_id(0));
  int row;
  float value = 0;
  if (pick(&picking, at, &row, PASS(indices), PASS(fault))) {
    const Column column = find_column(AT(data), &packed, 0, ROWS_ARE_COLUMNS ? row : at.of[DATA]);
    value = packed_weight(column, &packed, ROWS_ARE_COLUMNS ? at.of[DATA] : row);
  }
  store_picked(at.of[PICKED], value);
}
#else
KERNEL gather(TENSOR(picked), TENSOR(data), TENSOR(indices), TENSOR(fault), Walk walk, Picking picking) {
  if (get_global_id(0) >= walk.count) return;
  const Offsets at = locate(&walk, get_global_id(0));
  int offset;
  const bool is_inside = pick(&picking, at, &offset, PASS(indices), PASS(fault));
  store_picked(at.of[PICKED], is_inside ? load_data(at.of[DATA] + offset) : 0);
}
#endif

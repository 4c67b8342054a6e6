// Joins a tile's reduction into that of the earlier tiles. `share` is the tile's part of all rows so far. The tile is
// contiguous, and so are the remainders, which keep what rounding takes from each total.

enum { SUM, MEAN, MAX, MIN, PRODUCT, MOMENTS };

// By the formulas of Chan, Golub and LeVeque. The entries are the mean, the rest of it, and the variance.
INLINE void join_moments(float* entries, float* remainder, const float* tile, float share) {
  const float shift = (tile[0] - entries[0]) + (tile[1] - entries[1]);
  add_exactly(&entries[0], &entries[1], shift * share);
  add_exactly(&entries[2], remainder, share * (tile[2] - entries[2] - *remainder + shift * shift * (1 - share)));
}

INLINE void join(float* total, float* remainder, float tile, float share) {
  if (HOW == MAX || HOW == MIN) {
    *total = HOW == MAX ? maximum(*total, tile) : minimum(*total, tile);
  } else if (HOW == PRODUCT) {
    *total *= tile;
  } else if (HOW == SUM || !isfinite(*total) || !isfinite(tile)) {
    add_exactly(total, remainder, tile);
  } else {
    add_exactly(total, remainder, tile * share - (*total + *remainder) * share);
  }
}

#define ENTRIES (HOW == MOMENTS ? 3 : 1)

KERNEL accumulate(TENSOR(totals), TENSOR(tile), TENSOR(remainders), Walk walk, int entry_step, int has_remainders,
                  int is_first, float share) {
  const int item = get_global_id(0);
  if (item >= walk.count) return;
  const int at = locate(&walk, item).of[0];
  float own[3];
  float entries[3];
  for (int i = 0; i < ENTRIES; ++i) {
    own[i] = load_float32(AT(tile), item * ENTRIES + i);
    entries[i] = is_first ? own[i] : load_float32(AT(totals), at + i * entry_step);
  }
  float remainder = has_remainders && !is_first ? load_float32(AT(remainders), item) : 0;
  if (!is_first) HOW == MOMENTS ? join_moments(entries, &remainder, own, share) : join(entries, &remainder, own[0], share);
  for (int i = 0; i < ENTRIES; ++i) store_float32(AT(totals), at + i * entry_step, entries[i]);
  if (has_remainders) store_float32(AT(remainders), item, remainder);
}

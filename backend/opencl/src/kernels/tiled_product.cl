// A work-group makes a tile of results. For each chunk of terms its items bring the tile's inputs and weights into
// local memory, and then each item adds to ROWS by COLUMNS sums in its registers. This file is read once for each size
// of tile, with NAME, DOWN, ROWS, COLUMNS and the vector's type and functions defined.

#ifndef CHUNK
#define CHUNK 16
#define ACROSS (GROUP / DOWN)
#define TILE_ROWS (DOWN * ROWS)
#define TILE_COLUMNS (ACROSS * COLUMNS)
// How many terms of a chunk an item brings, for its one row and for its one column.
#define INPUT_TERMS (CHUNK * TILE_ROWS / GROUP)
#define WEIGHT_TERMS (CHUNK * TILE_COLUMNS / GROUP)
#endif

KERNEL NAME(PRODUCT_PARAMETERS) {
  local SUM input_tile[CHUNK][TILE_ROWS];
  local SUM weight_tile[CHUNK][TILE_COLUMNS];
  const int item = get_local_id(0);
  const uint tiles_across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
  const uint tiles_down = (rows.count + TILE_ROWS - 1) / TILE_ROWS;
  const uint group = get_group_id(0);
  const int first_column = group % tiles_across * TILE_COLUMNS;
  const int first_row = group / tiles_across % tiles_down * TILE_ROWS;
  const int matrix = group / tiles_across / tiles_down;
  const Offsets corner = locate(&instances, first_instance + matrix);

  // An item beyond the last row or column brings that one again, and its sums are dropped.
  const Offsets row_at = locate_from(corner, &rows, min(first_row + item % TILE_ROWS, rows.count - 1));
  const int own_column = min(first_column + item % TILE_COLUMNS, columns - 1);
  const Column column = FIND_COLUMN(corner, matrix, own_column);
  const SUM row_zero = data_zero(row_at PASS_OPERANDS);
  const SUM column_zero = weight_zero(advanced(corner, &column_steps, own_column) PASS_OPERANDS);

  VECTOR sums[ROWS];
  VECTOR carried[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) sums[r] = carried[r] = 0;

  for (int chunk = 0; chunk < window.depth; chunk += CHUNK) {
    // Mostly an item's terms are channels of one tap.
    const int first_input = item / TILE_ROWS * INPUT_TERMS;
    local SUM* const inputs = &input_tile[first_input][item % TILE_ROWS];
    Term term = term_at(&window, chunk + first_input);
    int offset;
    if (chunk + first_input < window.depth && term.channel + INPUT_TERMS <= window.channels &&
        find_input(&window, &row_at, term, &offset)) {
#pragma unroll
      for (int i = 0; i < INPUT_TERMS; ++i)
        inputs[i * TILE_ROWS] = INPUT_AT(offset + i * window.input_step, term.channel + i, row_zero);
    } else {
      for (int i = 0; i < INPUT_TERMS; ++i, term = next_term(&window, term)) {
        const bool is_inside = chunk + first_input + i < window.depth && find_input(&window, &row_at, term, &offset);
        inputs[i * TILE_ROWS] = is_inside ? INPUT_AT(offset, term.channel, row_zero) : 0;
      }
    }

    const int first_factor = item / TILE_COLUMNS * WEIGHT_TERMS;
    local SUM* const factors = &weight_tile[first_factor][item % TILE_COLUMNS];
    term = term_at(&window, chunk + first_factor);
    if (chunk + first_factor < window.depth && term.channel + WEIGHT_TERMS <= window.channels) {
      const int place = place_of_weight(&window, term, first_weight);
#pragma unroll
      for (int i = 0; i < WEIGHT_TERMS; ++i)
        factors[i * TILE_COLUMNS] = WEIGHT(column, place + i * window.weight_step) - column_zero;
    } else {
      for (int i = 0; i < WEIGHT_TERMS; ++i, term = next_term(&window, term)) {
        factors[i * TILE_COLUMNS] = chunk + first_factor + i < window.depth
                                        ? WEIGHT(column, place_of_weight(&window, term, first_weight)) - column_zero
                                        : 0;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (int k = 0; k < CHUNK; ++k) {
      const VECTOR weights = load_vector(item % ACROSS, weight_tile[k]);
#pragma unroll
      for (int r = 0; r < ROWS; ++r)
        sums[r] = add_product((VECTOR)input_tile[k][item / ACROSS * ROWS + r], weights, sums[r]);
    }
#if SECTION_TERMS
    // A long sum goes on from what rounding takes when its section joins the earlier ones.
    if ((chunk + CHUNK) % SECTION_TERMS == 0 && chunk + CHUNK < window.depth) {
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        const VECTOR total = carried[r] + sums[r];
        sums[r] = select((VECTOR)0, sums[r] - (total - carried[r]), isfinite(total));
        carried[r] = total;
      }
    }
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // The sums leave their registers, so that the epilogue is compiled once and not for each of them.
  SUM finished[ROWS][COLUMNS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) store_vector(carried[r] + sums[r], 0, finished[r]);
  const int row = first_row + item / ACROSS * ROWS;
  const int left = first_column + item % ACROSS * COLUMNS;
#pragma unroll 1
  for (int r = 0; r < min(ROWS, rows.count - row); ++r) {
    const Offsets start = locate_from(corner, &rows, row + r);
#pragma unroll 1
    for (int c = 0; c < min(COLUMNS, columns - left); ++c) {
      const Offsets at = advanced(start, &column_steps, left + c);
      store_result(at.of[RESULT], epilogue(finished[r][c], at PASS_OPERANDS));
    }
  }
}

// For depthwise convolutions and narrow groups, whose inputs serve too few results for a tile to pay. An item makes
// one result. The input's offset may differ by column.

KERNEL direct(PRODUCT_PARAMETERS, int matrices) {
  const uint item = get_global_id(0);
  const uint row = item / columns / matrices;
  if (row >= rows.count) return;
  const int matrix = item / columns % matrices;
  const Offsets corner = locate(&instances, first_instance + matrix);
  const Offsets at = advanced(locate_from(corner, &rows, row), &column_steps, item % columns);
  const Column column = FIND_COLUMN(corner, matrix, item % columns);
  const SUM row_zero = data_zero(at PASS_OPERANDS);
  const SUM column_zero = weight_zero(at PASS_OPERANDS);
  SUM sum = 0;
  Term term = {0};
  FOR_EACH_TAP(term, window) {
    int offset;
    if (!find_input(&window, &at, term, &offset)) continue;
    const int place = place_of_weight(&window, term, first_weight);
    for (int channel = 0; channel < window.channels; ++channel) {
      sum = add_product((SUM)INPUT_AT(offset + channel * window.input_step, channel, row_zero),
                        (SUM)(WEIGHT(column, place + channel * window.weight_step) - column_zero), sum);
    }
  }
  store_result(at.of[RESULT], epilogue(sum, at PASS_OPERANDS));
}

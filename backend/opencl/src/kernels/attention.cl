// A work-group takes 8 queries of one head, one in each lane of a float8, through an online softmax. For each block
// of GROUP keys, an item first scores one key, and then adds up some columns of the values. No score matrix is stored.
//
// The host writes `apply_score_terms` and `is_blank`. A head's size and width are at most HEAD_SIZE.

#define QUERIES 8
#define TURNS (HEAD_SIZE / GROUP)

KERNEL attention(TENSOR(result), TENSOR(query), TENSOR(key), TENSOR(value), Shape shape, float scale OPERANDS) {
  local float queries[HEAD_SIZE * QUERIES];
  local float scores[GROUP * QUERIES];
  local float partial[8 * QUERIES];
  const int item = get_local_id(0);
  const uint blocks = (shape.queries + QUERIES - 1) / QUERIES;
  const int first_query = get_group_id(0) % blocks * QUERIES;
  const Offsets head = locate_head(&shape, get_group_id(0) / blocks);
  // Lanes beyond the last query repeat it.
  const int8 rows = min(first_query + (int8)(0, 1, 2, 3, 4, 5, 6, 7), (int8)(shape.queries - 1));

  for (int i = item; i < shape.size * QUERIES; i += GROUP) {
    const int row = min(first_query + i % QUERIES, shape.queries - 1);
    queries[i] = scale * load_query(ELEMENT(QUERY, row, i / QUERIES));
  }
  // The results may be written over the queries.
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  float8 peak = -INFINITY;
  float8 total = 0;
  float8 sums[TURNS];
#pragma unroll
  for (int turn = 0; turn < TURNS; ++turn) sums[turn] = 0;

  for (int first_key = 0; first_key < shape.keys; first_key += GROUP) {
    const int count = min(GROUP, shape.keys - first_key);
    float8 score = -INFINITY;
    if (item < count) {
      score = 0;
      for (int i = 0; i < shape.size; ++i)
        score = multiply_add(vload8(i, queries), (float8)load_key(ELEMENT(KEY, i, first_key + item)), score);
      score = apply_score_terms(score, &shape, head, rows, first_key + item PASS_OPERANDS);
    }
    vstore8(score, item, scores);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < 8) {
      float8 most = score;
#pragma unroll
      for (int i = 8; i < GROUP; i += 8) most = fmax(most, vload8(item + i, scores));
      vstore8(most, item, partial);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const float8 old_peak = peak;
#pragma unroll
    for (int i = 0; i < 8; ++i) peak = fmax(peak, vload8(i, partial));
    const float8 center = select(peak, (float8)0, peak == -INFINITY);
    const float8 decay = exp(old_peak - center);
    vstore8(exp(score - center), item, scores);
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn) {
      const int column = turn * GROUP + item;
      if (column >= shape.width) continue;
      float8 weights = 0;
      float8 sum = 0;
      for (int i = 0; i < count; ++i) {
        const float8 weight = vload8(i, scores);
        weights += weight;
        sum = multiply_add(weight, (float8)load_value(ELEMENT(VALUE, first_key + i, column)), sum);
      }
      sums[turn] = multiply_add(sums[turn], decay, sum);
      if (turn == 0) total = multiply_add(total, decay, weights);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  float totals[QUERIES];
  vstore8(total, 0, totals);
#pragma unroll
  for (int turn = 0; turn < TURNS; ++turn) {
    const int column = turn * GROUP + item;
    float means[QUERIES];
    vstore8(sums[turn] / total, 0, means);
    for (int i = 0; column < shape.width && i < min(QUERIES, shape.queries - first_query); ++i) {
      const bool is_zero = shape.keys == 0 || (ZEROES_NAN && !(totals[i] > 0)) ||
                           is_blank(&shape, head, first_query + i PASS_OPERANDS);
      store_result(ELEMENT(RESULT, first_query + i, column), is_zero ? 0 : means[i]);
    }
  }
}

// `first` is the number of this call's first element in the whole range.
KERNEL range(TENSOR(result), int count, int stride, int first, NUMBER start, NUMBER increment) {
  const int item = get_global_id(0);
  if (item >= count) return;
  const NUMBER number = first + item;
#if IS_FLOAT
  store_result(item * stride, fma(number, increment, start));
#else
  store_result(item * stride, start + number * increment);
#endif
}

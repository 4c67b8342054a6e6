// Each walk has one slot. Both take the elements in the same order.

#define COPY(name, word)                                                             \
  KERNEL name(TENSOR(target), TENSOR(source), Walk written, Walk read) {             \
    const uint item = get_global_id(0);                                              \
    if (item >= written.count) return;                                               \
    store_##word(AT(target), locate(&written, item).of[0], load_##word(AT(source), locate(&read, item).of[0])); \
  }
COPY(copy1, uint8)
COPY(copy2, uint16)
COPY(copy4, uint32)
COPY(copy8, uint64)

KERNEL clear(TENSOR(target), int bytes) {
  if (get_global_id(0) < bytes) store_uint8(AT(target), get_global_id(0), 0);
}

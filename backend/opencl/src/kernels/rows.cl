// A work-group takes one row: one position of `rows`, and all of `along`. Item i takes the elements i, i + GROUP, ...
// and the items' totals are joined in a fixed order, so no result depends on the strides.

enum { RESULT, INPUT, SCALE, BIAS };

#define FOR_EACH_ELEMENT(i) for (uint i = get_local_id(0); i < along.count; i += GROUP)

// Defines a function that gives every item the join of all items' values. `shared` has GROUP places.
#define JOIN_IN_GROUP(name, type, join)                                        \
  INLINE type name(type value, local type* shared) {                           \
    const int item = get_local_id(0);                                          \
    shared[item] = value;                                                      \
    barrier(CLK_LOCAL_MEM_FENCE);                                              \
    if (item < 8) {                                                            \
      _Pragma("unroll") for (int i = 8; i < GROUP; i += 8) value = join(value, shared[item + i]); \
      shared[item] = value;                                                    \
    }                                                                          \
    barrier(CLK_LOCAL_MEM_FENCE);                                              \
    value = shared[0];                                                         \
    _Pragma("unroll") for (int i = 1; i < 8; ++i) value = join(value, shared[i]); \
    barrier(CLK_LOCAL_MEM_FENCE);                                              \
    return value;                                                              \
  }

#define PLUS(a, b) ((a) + (b))
JOIN_IN_GROUP(sum_in_group, float, PLUS)

// Declares `name` as the row's sum of `term`, an expression in the element `x`.
#define SUM_OF_ROW(name, term)                                                 \
  float name = 0;                                                              \
  {                                                                            \
    float rest = 0;                                                            \
    FOR_EACH_ELEMENT(i) {                                                      \
      const float x = load_input(locate_from(row, &along, i).of[INPUT]);       \
      add_exactly(&name, &rest, term);                                         \
    }                                                                          \
    name = sum_in_group(name, shared);                                         \
  }

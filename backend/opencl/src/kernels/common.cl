// What every program begins with. The host defines SLOTS and AXES, the size of its walks.

// A product and a sum are fused only where a kernel asks for it, so that no result depends on the compiler's mood.
#pragma OPENCL FP_CONTRACT OFF
#ifdef HAS_FMA
#define multiply_add fma
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#define GROUP 64
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))

// A tensor is a buffer and the offset of its first element, in bytes.
#define TENSOR(name) global char* name##_buffer, ulong name##_offset
#define PASS(name) name##_buffer, name##_offset
#define AT(name) (name##_buffer + name##_offset)

#define ELEMENTS(name, type)                                                                 \
  INLINE type load_##name(global const char* first, int i) { return ((global const type*)first)[i]; } \
  INLINE void store_##name(global char* first, int i, type x) { ((global type*)first)[i] = x; }
ELEMENTS(float32, float)
ELEMENTS(int8, char)
ELEMENTS(int16, short)
ELEMENTS(int32, int)
ELEMENTS(int64, long)
ELEMENTS(uint8, uchar)
ELEMENTS(uint16, ushort)
ELEMENTS(uint32, uint)
ELEMENTS(uint64, ulong)

// A byte from a file need not be a valid bool.
INLINE uchar load_bool(global const char* first, int i) { return first[i] != 0; }
INLINE void store_bool(global char* first, int i, uchar x) { first[i] = x; }

// Halves are only stored, which needs no extension.
INLINE float load_float16(global const char* first, int i) {
  return vload_half(0, (global const half*)((global const ushort*)first + i));
}
INLINE void store_float16(global char* first, int i, float x) {
  vstore_half_rte(x, 0, (global half*)((global ushort*)first + i));
}

INLINE float round_to_bfloat16(float x) {
  const uint bits = as_uint(x);
  return as_float((isnan(x) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}
INLINE float load_bfloat16(global const char* first, int i) { return as_float((uint)load_uint16(first, i) << 16); }
INLINE void store_bfloat16(global char* first, int i, float x) {
  store_uint16(first, i, as_uint(round_to_bfloat16(x)) >> 16);
}

// NaN if either is.
INLINE float maximum(float a, float b) { return b > a || isnan(b) ? b : a; }
INLINE float minimum(float a, float b) { return b < a || isnan(b) ? b : a; }

// Adds `term` to `total`, and keeps in `rest` what rounding has taken. Many devices have no doubles.
INLINE void add_exactly(float* total, float* rest, float term) {
  const float addend = term + *rest;
  const float sum = *total + addend;
  *rest = isfinite(sum) ? addend - (sum - *total) : 0;
  *total = sum;
}

typedef struct {
  int of[SLOTS];
} Offsets;

typedef struct {
  int count;
  int rank;
  Offsets origin;
  // The innermost first.
  struct {
    int extent;
    Offsets steps;
  } axes[AXES];
} Walk;

INLINE Offsets advanced(Offsets at, const Offsets* steps, int count) {
#pragma unroll
  for (int slot = 0; slot < SLOTS; ++slot) at.of[slot] += steps->of[slot] * count;
  return at;
}

// The slots at one of the walk's positions.
INLINE Offsets locate(const Walk* walk, uint position) {
  Offsets at = walk->origin;
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    if (axis + 1 >= walk->rank) return advanced(at, &walk->axes[axis].steps, position);
    const uint outer = position / walk->axes[axis].extent;
    at = advanced(at, &walk->axes[axis].steps, position - outer * walk->axes[axis].extent);
    position = outer;
  }
  return at;
}

// The same for one walk inside another.
INLINE Offsets locate_from(Offsets start, const Walk* walk, uint position) {
  const Offsets inner = locate(walk, position);
  return advanced(start, &inner, 1);
}

typedef struct {
  int kind;
  int axis;
  long value;
  long limit;
} Fault;
enum { BAD_INDEX = 1, BAD_LENGTH };

// The first report stays, and the host throws it when the run is over.
INLINE void report_fault(global char* place, int kind, int axis, long value, long limit) {
  global Fault* const fault = (global Fault*)place;
  if (atomic_cmpxchg(&fault->kind, 0, kind) != 0) return;
  fault->axis = axis;
  fault->value = value;
  fault->limit = limit;
}

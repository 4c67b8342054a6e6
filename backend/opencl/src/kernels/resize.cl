// An item makes one result. On each of three resized axes, a slot has its position in the whole output.
//
// Positions in the input are fixed-point numbers with FRACTION_BITS after the point: a float would pick the wrong
// neighbour, and many devices have no doubles.

enum { RESULT, INPUT, POSITION };

#define ONE (1l << FRACTION_BITS)

typedef struct {
  long first;
  long slope;
  // Rounding to the nearest element adds this, and then drops the fraction.
  long bias;
  // The input's whole extent, and this call's part of it.
  int whole;
  int start;
  int count;
  int step;
  // Distances shrink by this factor before the filter sees them. It is 0 for an axis that stays as it is.
  float sharpness;
  int unused;
} Sampler;

typedef struct {
  Sampler of[3];
} Samplers;

INLINE long source_position(const Sampler* sampler, int position) {
  const long found = sampler->first + sampler->slope * position;
  // The slope is rounded, and what is whole or a half in theory must be so in fact.
  const long snapped = (found + ONE / 4) & -(ONE / 2);
  return abs(found - snapped) <= position + 4 + (abs(found) >> 48) ? snapped : found;
}

// Positions outside the axis repeat its edge.
INLINE int offset_of(const Sampler* sampler, int index) {
  return clamp(clamp(index, 0, sampler->whole - 1) - sampler->start, 0, sampler->count - 1) * sampler->step;
}

#if REACH == 0
KERNEL resize(TENSOR(result), TENSOR(input), Walk walk, Samplers samplers, float unused) {
  if (get_global_id(0) >= walk.count) return;
  const Offsets at = locate(&walk, get_global_id(0));
  int offset = at.of[INPUT];
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const Sampler* const sampler = &samplers.of[i];
    offset += offset_of(sampler, (source_position(sampler, at.of[POSITION + i]) + sampler->bias) >> FRACTION_BITS);
  }
  store_result(at.of[RESULT], load_input(offset));
}
#else
// The indices [first, last] around `whole + fraction`.
typedef struct {
  int first;
  int last;
  int whole;
  float fraction;
  float gain;
} Taps;

// `a` is the coefficient of Keys's cubic convolution kernel.
INLINE float weight_of(const Sampler* sampler, Taps taps, int index, float a) {
  const float x = fabs(index - taps.whole - taps.fraction) * sampler->sharpness;
  if (REACH == 1) return (1 - x) * taps.gain;
  return (x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4)) * taps.gain;
}

INLINE Taps find_taps(const Sampler* sampler, int position, float a) {
  const long center = source_position(sampler, position);
  const int whole = center >> FRACTION_BITS;
  Taps taps = {whole, whole, whole, (float)(center & (ONE - 1)) / ONE, 1};
  if (sampler->sharpness == 0) return taps;
  const float reach = REACH / sampler->sharpness;
  taps.first += (int)floor(taps.fraction - reach) + 1;
  taps.last += (int)ceil(taps.fraction + reach) - 1;
  if (EXCLUDES_OUTSIDE) {
    taps.first = max(taps.first, 0);
    taps.last = min(taps.last, sampler->whole - 1);
  }
  if (EXCLUDES_OUTSIDE || sampler->sharpness < 1) {
    float total = 0;
    for (int index = taps.first; index <= taps.last; ++index) total += weight_of(sampler, taps, index, a);
    if (total != 0) taps.gain = 1 / total;
  }
  return taps;
}

#define FOR_EACH_TAP(index, axis) for (int index = taps[axis].first; index <= taps[axis].last; ++index)
#define WEIGHT(index, axis) weight_of(&samplers.of[axis], taps[axis], index, a)

KERNEL resize(TENSOR(result), TENSOR(input), Walk walk, Samplers samplers, float a) {
  if (get_global_id(0) >= walk.count) return;
  const Offsets at = locate(&walk, get_global_id(0));
  Taps taps[3];
#pragma unroll
  for (int i = 0; i < 3; ++i) taps[i] = find_taps(&samplers.of[i], at.of[POSITION + i], a);
  float total = 0;
  float rest = 0;
  FOR_EACH_TAP(i, 0) FOR_EACH_TAP(j, 1) FOR_EACH_TAP(k, 2) {
    const float weight = WEIGHT(i, 0) * WEIGHT(j, 1) * WEIGHT(k, 2);
    const int offset = offset_of(&samplers.of[0], i) + offset_of(&samplers.of[1], j) + offset_of(&samplers.of[2], k);
    // An infinite neighbour that has no weight must not make the result NaN.
    if (weight != 0) add_exactly(&total, &rest, weight * load_input(at.of[INPUT] + offset));
  }
  store_result(at.of[RESULT], total);
}
#endif

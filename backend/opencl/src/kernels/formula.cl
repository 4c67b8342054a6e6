// The modes of a formula that OpenCL C has no function for.

INLINE float round_to_float16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (private half*)&bits);
  return vload_half(0, (private const half*)&bits);
}

INLINE float sigmoid(float x) {
  const float small = exp(-fabs(x));
  return (x < 0 ? small : 1.f) / (1 + small);
}

// The gate is 0 at minus infinity, where the product's limit is 0 too.
INLINE float gated(float x, float gate) { return (x < -FLT_MAX ? -FLT_MAX : x) * gate; }
INLINE float silu(float x) { return gated(x, sigmoid(x)); }
INLINE float gelu(float x) { return gated(x, erfc(-x * M_SQRT1_2_F) * 0.5f); }
INLINE float gelu_tanh(float x) { return gated(x, sigmoid(1.59576912f * x * (1 + 0.044715f * x * x))); }
INLINE float h_swish(float x) { return gated(x, fmin(fmax(x + 3, 0.f), 6.f) / 6); }
INLINE float softplus(float x) { return maximum(x, 0) + log1p(exp(-fabs(x))); }

INLINE bool has_other_sign(float rest, float divisor) { return rest != 0 && (rest > 0) != (divisor > 0); }

// The rounded quotient may be a whole number just above the true one.
INLINE float floor_div(float a, float b) {
  const float whole = floor(a / b);
  return isfinite(whole) && isfinite(b) && has_other_sign(fma(-whole, b, a), b) ? whole - 1 : whole;
}

INLINE float mod(float a, float b) {
  const float rest = fmod(a, b);
  return has_other_sign(rest, b) ? rest + b : copysign(rest, b);
}

// A division by 0 gives 0, and that of the lowest integer by -1 must not trap.
INLINE long residue(long a, long b, bool rounds_down) {
  if (b == 0 || b == -1) return 0;
  const long rest = a % b;
  return rounds_down && has_other_sign(rest, b) ? rest + b : rest;
}

INLINE long quotient(long a, long b, bool rounds_down) {
  if (b == 0 || b == -1) return (ulong)a * (ulong)b;
  return a / b - (rounds_down && has_other_sign(a % b, b));
}

INLINE ulong integer_power(ulong base, ulong exponent) {
  ulong result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

// The windows of convolutions and pools. A matrix product has one tap.

// The START slots hold the index of a window's first tap on each axis.
enum { RESULT, INPUT, WEIGHTS, START, FIRST_OPERAND = START + 3 };

typedef struct {
  // Taps times channels.
  int depth;
  int channels;
  int input_step;
  int weight_step;
  struct {
    int taps;
    int extent;
    int dilation;
    int input_step;
    int weight_step;
  } axes[3];
} Window;

// A channel of a tap.
typedef struct {
  int channel;
  int tap[3];
} Term;

// The channels vary fastest.
INLINE Term term_at(const Window* window, uint number) {
  Term term = {number, {0, 0, 0}};
  if (number < window->channels || number >= window->depth) return term;
  uint tap = number / window->channels;
  term.channel = number - tap * window->channels;
#pragma unroll
  for (int axis = 2; axis > 0; --axis) {
    const uint outer = tap / window->axes[axis].taps;
    term.tap[axis] = tap - outer * window->axes[axis].taps;
    tap = outer;
  }
  term.tap[0] = tap;
  return term;
}

INLINE Term next_term(const Window* window, Term term) {
  if (++term.channel < window->channels) return term;
  term.channel = 0;
#pragma unroll
  for (int axis = 2; axis > 0; --axis) {
    if (++term.tap[axis] < window->axes[axis].taps) return term;
    term.tap[axis] = 0;
  }
  ++term.tap[0];
  return term;
}

INLINE int index_of_tap(const Window* window, const Offsets* at, Term term, int axis) {
  return at->of[START + axis] + term.tap[axis] * window->axes[axis].dilation;
}

// False for padding.
INLINE bool find_input(const Window* window, const Offsets* at, Term term, int* offset) {
  *offset = at->of[INPUT] + term.channel * window->input_step;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const int index = index_of_tap(window, at, term, axis);
    if ((uint)index >= window->axes[axis].extent) return false;
    *offset += index * window->axes[axis].input_step;
  }
  return true;
}

#define FOR_EACH_TAP(term, window)                                             \
  for (term.tap[0] = 0; term.tap[0] < window.axes[0].taps; ++term.tap[0])      \
    for (term.tap[1] = 0; term.tap[1] < window.axes[1].taps; ++term.tap[1])    \
      for (term.tap[2] = 0; term.tap[2] < window.axes[2].taps; ++term.tap[2])

// Reads weights in a packing, which core's packing.h describes. The host defines PANEL_WIDTH, LANES, and DECODE,
// which joins the parts of the encoding.

typedef struct {
  int columns;
  int column_words;
  // The words that a column has in front of each part.
  int starts[4];
} Packed;

typedef struct {
  global const char* panel;
  int number;
  int width;
} Column;

INLINE int padded(int columns) { return (columns + LANES - 1) / LANES * LANES; }

INLINE Column find_column(global const char* weights, const Packed* packed, int matrix, uint column) {
  const int first = column / PANEL_WIDTH * PANEL_WIDTH;
  const Column found = {weights + 4l * (matrix * padded(packed->columns) + first) * packed->column_words,
                        column - first, padded(min(PANEL_WIDTH, packed->columns - first))};
  return found;
}

#define FLOAT_PART(load, part, number, column, width) load(part, (number) * width + column)

INLINE float integer_part(global const char* part, uint number, int column, int width, int bits, bool is_signed) {
  const uint in_word = 32 / bits;
  const int code = load_uint32(part, number / in_word * width + column) >> number % in_word * bits & ((1 << bits) - 1);
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  return (code ^ sign) - sign;
}

INLINE float packed_weight(Column column, const Packed* packed, int row) {
  float weight;
  DECODE
  return weight;
}

// Reads an operand on a CPU in runs, and transposes squares of them. A run is a vector of RUN_LENGTH elements, 4 or 8.
//
// Include it after defining `factor`, the type to which the elements are converted: float or double.

#include "common/read.cl"

#define RUN_OF(type) type __attribute__((ext_vector_type(RUN_LENGTH), aligned(1)))
typedef RUN_OF(factor) factor_run;
typedef RUN_OF(float) float_run;
typedef RUN_OF(double) double_run;
typedef RUN_OF(int) int_run;
typedef RUN_OF(short) short_run;
typedef RUN_OF(unsigned short) unsigned_short_run;
typedef RUN_OF(signed char) char_run;
typedef RUN_OF(unsigned char) unsigned_char_run;

#define CONVERT(x, type) __builtin_convertvector(x, type)
#define READ_INTEGERS(at, type) CONVERT(*(GLOBAL const type*)(at), int_run)
#define FLOATS_FROM_BITS(bits) SAME_BITS(int_run, float_run, bits)
#define FOR_RUN(index) FOR_UNROLLED(int index = 0; index < RUN_LENGTH; index++)

// Reads a run of neighbouring float16 as floats.
FUNCTION float_run ReadHalves(GLOBAL const char* at) {
#if NATIVE && (defined(__F16C__) || defined(__aarch64__))
  typedef RUN_OF(_Float16) half_run;
  return CONVERT(*(const half_run*)at, float_run);
#else
  // This is FromHalf, with masks in place of its branches. A comparison of vectors gives -1 where it holds.
  const int_run bits = READ_INTEGERS(at, short_run), magnitude = bits & 0x7fff, is_small = magnitude < 0x400;
  const int_run small = SAME_BITS(float_run, int_run, CONVERT(magnitude, float_run) * 0x1p-24f);
  const int_run large = (magnitude << 13) + 0x38000000 + ((magnitude >= 0x7c00) & 0x38000000);
  return FLOATS_FROM_BITS((small & is_small) | (large & ~is_small) | (bits & (int)0x80000000));
#endif
}

// Reads a run of neighbouring elements of any real type but float64, as floats.
FUNCTION float_run ReadFloats(GLOBAL const char* at, const int element) {
  switch (element) {
    case FLOAT32: return *(GLOBAL const float_run*)at;
    case FLOAT16: return ReadHalves(at);
    case BFLOAT16: return FLOATS_FROM_BITS(READ_INTEGERS(at, short_run) * 65536);
    case INT16: return CONVERT(READ_INTEGERS(at, short_run), float_run);
    case UINT16: return CONVERT(READ_INTEGERS(at, unsigned_short_run), float_run);
    case INT8: return CONVERT(READ_INTEGERS(at, char_run), float_run);
    case UINT8: return CONVERT(READ_INTEGERS(at, unsigned_char_run), float_run);
    default: return CONVERT(-(READ_INTEGERS(at, unsigned_char_run) != 0), float_run);
  }
}

// Reads a run of neighbouring elements of any real type, as factors.
FUNCTION void ReadRun(factor_run* to, GLOBAL const char* at, const int element) {
  if (element == FLOAT64) *to = CONVERT(*(GLOBAL const double_run*)at, factor_run);
  else *to = CONVERT(ReadFloats(at, element), factor_run);
}

// Reads one element from each of RUN_LENGTH lines, `offset` bytes along it.
FUNCTION void GatherRun(factor_run* to, GLOBAL const char* const* lines, Index offset, const int element) {
  if (element == FLOAT64) {
    double_run x;
    FOR_RUN(line) x[line] = *(GLOBAL const double*)(lines[line] + offset);
    *to = CONVERT(x, factor_run);
    return;
  }
  float_run x;
#if NATIVE  // Gathering the raw bytes first lets narrow elements be widened all at once.
  char raw[4 * RUN_LENGTH];
  FOR_RUN(line) __builtin_memcpy(raw + line * SIZE_OF(element), lines[line] + offset, SIZE_OF(element));
  x = ReadFloats(raw, element);
#else
  FOR_RUN(line) x[line] = Read(lines[line] + offset, element);
#endif
  *to = CONVERT(x, factor_run);
}

// Replaces each pair of vectors that are `gap` apart by two shuffles of it.
#define SHUFFLE_PAIRS(type, x, gap, first, second)              \
  FOR_RUN(e)                                                    \
    if (!(e & gap)) {                                           \
      const type one = x[e], other = x[e + gap];                \
      x[e] = __builtin_shufflevector(one, other, first);        \
      x[e + gap] = __builtin_shufflevector(one, other, second); \
    }

// TRANSPOSE uses only shuffles that are one instruction each. They leave columns 1 and 2 of every four in each other's
// place, so column e ends in vector COLUMN_AT(e).
#define COLUMN_AT(e) ((e) & 4 | ((e) & 1) << 1 | ((e) & 2) >> 1)
#if RUN_LENGTH == 4
#define LOW_ELEMENTS 0, 4, 1, 5
#define HIGH_ELEMENTS 2, 6, 3, 7
#define LOW_PAIRS 0, 1, 4, 5
#define HIGH_PAIRS 2, 3, 6, 7
#define TRANSPOSE(type, x)                               \
  SHUFFLE_PAIRS(type, x, 1, LOW_ELEMENTS, HIGH_ELEMENTS) \
  SHUFFLE_PAIRS(type, x, 2, LOW_PAIRS, HIGH_PAIRS)
#else
#define LOW_ELEMENTS 0, 8, 1, 9, 4, 12, 5, 13
#define HIGH_ELEMENTS 2, 10, 3, 11, 6, 14, 7, 15
#define LOW_PAIRS 0, 1, 8, 9, 4, 5, 12, 13
#define HIGH_PAIRS 2, 3, 10, 11, 6, 7, 14, 15
#define LOW_FOURS 0, 1, 2, 3, 8, 9, 10, 11
#define HIGH_FOURS 4, 5, 6, 7, 12, 13, 14, 15
#define TRANSPOSE(type, x)                               \
  SHUFFLE_PAIRS(type, x, 1, LOW_ELEMENTS, HIGH_ELEMENTS) \
  SHUFFLE_PAIRS(type, x, 2, LOW_PAIRS, HIGH_PAIRS)       \
  SHUFFLE_PAIRS(type, x, 4, LOW_FOURS, HIGH_FOURS)
#endif

// Reads a run from each of RUN_LENGTH lines, `offset` bytes along it, and transposes the square. Element q of line l
// goes to lane l of runs[q].
FUNCTION void ReadSquare(factor_run* runs, GLOBAL const char* const* lines, Index offset, const int element) {
  if (element == FLOAT64) {
    double_run x[RUN_LENGTH];
    FOR_RUN(line) x[line] = *(GLOBAL const double_run*)(lines[line] + offset);
    TRANSPOSE(double_run, x)
    FOR_RUN(q) runs[q] = CONVERT(x[COLUMN_AT(q)], factor_run);
  } else {
    float_run x[RUN_LENGTH];
    FOR_RUN(line) x[line] = ReadFloats(lines[line] + offset, element);
    TRANSPOSE(float_run, x)
    FOR_RUN(q) runs[q] = CONVERT(x[COLUMN_AT(q)], factor_run);
  }
}

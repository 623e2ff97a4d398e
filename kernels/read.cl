// Reads one element of an array as a float.
// `type` is always a constant, so only its own case is compiled.

#define FLOAT32 0
#define FLOAT16 1
#define BFLOAT16 2
#define INT16 3
#define UINT16 4
#define INT8 5
#define UINT8 6
#define BOOL 7
#define FLOAT64 8  // This and the next two are read by forms.cl.
#define COMPLEX64 9
#define COMPLEX128 10
#define EXACT 11  // a sum as exact.cl holds it

#define SIZE_OF(type) ((type) == FLOAT64 ? 8 : (type) == FLOAT32 ? 4 : (type) < INT8 ? 2 : 1)

FUNCTION float FromHalf(unsigned bits) {
  const unsigned magnitude = bits & 0x7fffu;
  const unsigned new_bias = magnitude >= 0x7c00u ? 0x70000000u : 0x38000000u;  // Inf and NaN stay so.
  const float value =
      magnitude < 0x400u ? (float)(int)magnitude * 0x1p-24f : FLOAT_FROM_BITS((magnitude << 13) + new_bias);
  return bits & 0x8000u ? -value : value;
}

FUNCTION float Read(GLOBAL const char* at, const int type) {
  switch (type) {
    case FLOAT32: return *(GLOBAL const float*)at;
    case FLOAT16: return FromHalf(*(GLOBAL const unsigned short*)at);
    case BFLOAT16: return FLOAT_FROM_BITS((unsigned)*(GLOBAL const unsigned short*)at << 16);
    case INT16: return *(GLOBAL const short*)at;
    case UINT16: return *(GLOBAL const unsigned short*)at;
    case INT8: return *(GLOBAL const signed char*)at;
    case UINT8: return *(GLOBAL const unsigned char*)at;
    default: return *at != 0;
  }
}

#if M > 1
typedef float four_floats __attribute__((ext_vector_type(4), aligned(4)));

FUNCTION four_floats ReadFour(GLOBAL const char* at, const int type) {
  const int size = SIZE_OF(type);
  if (type == FLOAT32) return *(GLOBAL const four_floats*)at;
  return (four_floats)(Read(at, type), Read(at + size, type), Read(at + 2 * size, type), Read(at + 3 * size, type));
}

FUNCTION void TransposeFour(four_floats* x) {
  four_floats low[2], high[2];
  UNROLL for (int pair = 0; pair < 2; pair++) {
    low[pair] = __builtin_shufflevector(x[2 * pair], x[2 * pair + 1], 0, 4, 1, 5);
    high[pair] = __builtin_shufflevector(x[2 * pair], x[2 * pair + 1], 2, 6, 3, 7);
  }
  x[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
  x[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
  x[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
  x[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
}
#endif

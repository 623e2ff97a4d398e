// Reads and writes single elements of an array. `type` is one of the ELEMENTS of sdgemm/core/structs.py.

#include "common/dialect.cl"

// The size in bytes of an element of a real type.
#define SIZE_OF(type) ((type) == FLOAT64 ? 8 : (type) == FLOAT32 ? 4 : (type) < INT8 ? 2 : 1)

// Returns the float16 that is in the low 16 bits, as a float.
FUNCTION float FromHalf(unsigned bits) {
#if PTX_ARCH
  float widened;
  asm("{ .reg .b16 half; cvt.u16.u32 half, %1; cvt.f32.f16 %0, half; }" : "=f"(widened) : "r"(bits));
  return widened;
#elif NATIVE && (defined(__F16C__) || defined(__aarch64__))
  return SAME_BITS(unsigned short, _Float16, bits);
#else
  const unsigned magnitude = bits & 0x7fffu;
  const unsigned new_bias = magnitude >= 0x7c00u ? 0x70000000u : 0x38000000u;  // Inf and NaN stay so.
  const float value =
      magnitude < 0x400u ? (float)(int)magnitude * 0x1p-24f : FLOAT_FROM_BITS((magnitude << 13) + new_bias);
  return bits & 0x8000u ? -value : value;
#endif
}

// Returns the element that is in the low bits of a word, as a float. An integer is put into the fraction of 2^23, which
// is then subtracted, because a GPU's conversion instruction is slow.
FUNCTION float FromBits(unsigned bits, const int type) {
  if (type == FLOAT32) return FLOAT_FROM_BITS(bits);
  if (type == FLOAT16) return FromHalf(bits);
  if (type == BFLOAT16) return FLOAT_FROM_BITS(bits << 16);
  if (type == BOOL) return (bits & 0xff) != 0;
  const unsigned mask = type < INT8 ? 0xffff : 0xff, sign = type == INT16 || type == INT8 ? mask / 2 + 1 : 0;
  return FLOAT_FROM_BITS((bits & mask) ^ (0x4b000000 | sign)) - (float)(0x800000 + sign);
}

// Reads an element of any real type but float64. A float holds each of them exactly.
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

// Reads an element of any real type.
FUNCTION double ReadNumber(GLOBAL const char* at, const int type) {
  return type == FLOAT64 ? *(GLOBAL const double*)at : type == FLOAT32 ? *(GLOBAL const float*)at : Read(at, type);
}

// Writes a float64, or rounds it to a float32.
FUNCTION void WriteNumber(GLOBAL char* at, const int type, double x) {
  if (type == FLOAT64) *(GLOBAL double*)at = x;
  else *(GLOBAL float*)at = (float)x;
}

// Runs a statement in which the constant `element` is the real element type `type`. Where that is known only when the
// kernel runs, the statement is compiled once for each, so that its loops are as fast as if it had been known.
#if NATIVE
#define ELEMENT_CASE(code, ...) \
  case code: {                  \
    const int element = code;   \
    __VA_ARGS__;                \
    break;                      \
  }
#define WITH_ELEMENT(type, ...)         \
  switch (type) {                       \
    ELEMENT_CASE(FLOAT32, __VA_ARGS__)  \
    ELEMENT_CASE(FLOAT16, __VA_ARGS__)  \
    ELEMENT_CASE(BFLOAT16, __VA_ARGS__) \
    ELEMENT_CASE(INT16, __VA_ARGS__)    \
    ELEMENT_CASE(UINT16, __VA_ARGS__)   \
    ELEMENT_CASE(INT8, __VA_ARGS__)     \
    ELEMENT_CASE(UINT8, __VA_ARGS__)    \
    ELEMENT_CASE(BOOL, __VA_ARGS__)     \
    ELEMENT_CASE(FLOAT64, __VA_ARGS__)  \
  }
#else
#define WITH_ELEMENT(type, statement) \
  {                                   \
    const int element = (type);       \
    statement;                        \
  }
#endif

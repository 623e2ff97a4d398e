// Reads one element of an operand as a float. The host defines TYPE_A and TYPE_B.
// `type` is always a constant, so only its own case is compiled.

#define FLOAT32 0
#define FLOAT16 1
#define BFLOAT16 2
#define INT16 3
#define UINT16 4
#define INT8 5
#define UINT8 6
#define BOOL 7

#define SIZE_OF(type) ((type) == FLOAT32 ? 4 : (type) < INT8 ? 2 : 1)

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

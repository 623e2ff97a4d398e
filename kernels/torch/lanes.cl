// Defines what the kernels of a model's layers share: short names for the operations whose results IEEE 754 fixes, and
// the loading and saving of M elements of a row.

#include "common/arrays.cl"

#if NATIVE
#define SQUARE_ROOT(x) __builtin_elementwise_sqrt(x)
#else
#define SQUARE_ROOT(x) sqrt(x)
#endif

#if M == 1
typedef Index IndexM;
#else
typedef Index IndexM __attribute__((ext_vector_type(M)));
typedef unsigned char byteM __attribute__((ext_vector_type(M), aligned(1)));
#endif

#ifdef __CUDACC__
#define BITS(x) BITS_OF_DOUBLE(x)
#define FROM_BITS(bits) DOUBLE_FROM_BITS(bits)
#else
#define BITS(x) SAME_BITS(doubleM, IndexM, x)
#define FROM_BITS(bits) SAME_BITS(IndexM, doubleM, bits)
#endif

// These take scalars as well as vectors. No compiler may fuse ADD and MUL, and FMA always rounds once.
#define ALL(x) ((doubleM)(x))
#define ADD(x, y) AddDoubles(ALL(x), ALL(y))
#define SUB(x, y) AddDoubles(ALL(x), -ALL(y))
#define MUL(x, y) MultiplyDoubles(ALL(x), ALL(y))
#define FMA(x, y, z) AddProduct(ALL(z), ALL(x), ALL(y))
#define CHOOSE(condition, x, y) ((condition) ? ALL(x) : ALL(y))
#define AT_MOST(x, most) CHOOSE(ALL(most) < (x), most, x)  // These two keep a NaN.
#define AT_LEAST(x, least) CHOOSE(ALL(least) > (x), least, x)

#define NOT_A_NUMBER DOUBLE_FROM_BITS((Index)0xfff << 51)

// Loads M elements of a row, from number j on. Lanes from element `end` on hold `fill`.
FULL_WIDTH FUNCTION doubleM Load(Row row, int j, int end, double fill) {
  GLOBAL const char* at = row.at + j * row.stride;
#if M == 1
  return row.type == FLOAT32 ? *(GLOBAL const float*)at : row.type == BOOL ? *at : *(GLOBAL const double*)at;
#else
  if (end - j >= M) {
    if (row.type == FLOAT32 && row.stride == 4) return WIDEN(*(GLOBAL const unaligned_float*)at);
    if (row.type == FLOAT32 && row.stride == 0) return ALL((double)*(GLOBAL const float*)at);
    if (row.type == BOOL && row.stride == 1) return WIDEN(__builtin_convertvector(*(GLOBAL const byteM*)at, intM));
  }
  double lanes[M];
  FOR_ROLLED(int lane = 0; lane < M; lane++, at += row.stride)
    lanes[lane] = j + lane >= end       ? fill
                  : row.type == FLOAT32 ? *(GLOBAL const float*)at
                  : row.type == BOOL    ? *at
                                        : *(GLOBAL const double*)at;
  return *(const unaligned_double*)lanes;
#endif
}

// Rounds M values to float32, and writes those before element `end` to a row, from number j on.
FULL_WIDTH FUNCTION void Save(GLOBAL char* row, Index stride, int j, int end, doubleM value) {
  const floatM rounded = NARROW(value);
  GLOBAL char* at = row + j * stride;
#if M == 1
  *(GLOBAL float*)at = rounded;
#else
  if (end - j >= M && stride == 4) {
    *(GLOBAL unaligned_float*)at = rounded;
    return;
  }
  float lanes[M];
  *(unaligned_float*)lanes = rounded;
  FOR_ROLLED(int lane = 0; lane < MIN(M, end - j); lane++) *(GLOBAL float*)(at + lane * stride) = lanes[lane];
#endif
}

// Defines the vector types doubleM and floatM, and the operations on them whose rounding no compiler may change.
//
// The host defines M, the number of lanes, and DOUBLE_FACTORS, which is 0 only if every factor is a widened float.

#include "common/dialect.cl"

#if M == 1
typedef float floatM;
typedef double doubleM;
typedef unsigned unsignedM;
#define WIDEN(x) ((double)(x))
#define NARROW(x) ((float)(x))
#define TO_UNSIGNED(x) ((unsigned)(int)(x))
#define LANE_OF(x, lane) (x)
#else
typedef float floatM __attribute__((ext_vector_type(M)));
typedef double doubleM __attribute__((ext_vector_type(M)));
typedef int intM __attribute__((ext_vector_type(M)));
typedef unsigned unsignedM __attribute__((ext_vector_type(M)));
#define WIDEN(x) __builtin_convertvector(x, doubleM)
#define NARROW(x) __builtin_convertvector(x, floatM)
#define TO_UNSIGNED(x) __builtin_convertvector(__builtin_convertvector(x, intM), unsignedM)
#define LANE_OF(x, lane) (x)[lane]
#endif

// Marks a function that works on doubleM: without it, LLVM splits 512-bit vectors in two.
#if M >= 8 && defined(__x86_64__)
#define FULL_WIDTH __attribute__((min_vector_width(512)))
#else
#define FULL_WIDTH
#endif

#if PTX_ARCH
// NVIDIA's assembler may fuse a plain mul and add, but never those that name their rounding.
#define ROUNDED(name, type, instruction, kind)                        \
  FUNCTION type name(type x, type y) {                                \
    type z;                                                           \
    asm(instruction " %0, %1, %2;" : "=" kind(z) : kind(x), kind(y)); \
    return z;                                                         \
  }
ROUNDED(MultiplyFloats, float, "mul.rn.f32", "f")
ROUNDED(AddFloats, float, "add.rn.f32", "f")
ROUNDED(MultiplyDoubles, double, "mul.rn.f64", "d")
ROUNDED(AddDoubles, double, "add.rn.f64", "d")
#else
FUNCTION floatM MultiplyFloats(floatM x, floatM y) { return x * y; }
FUNCTION floatM AddFloats(floatM x, floatM y) { return x + y; }
FUNCTION doubleM MultiplyDoubles(doubleM x, doubleM y) { return x * y; }
FUNCTION doubleM AddDoubles(doubleM x, doubleM y) { return x + y; }
#endif

// AddProduct returns a * b + c. A product of two floats is exact in a double, so the two operations are fused only
// where that is faster. With DOUBLE_FACTORS they are always fused, however slow that is.
#if defined(__FMA__) || defined(__aarch64__)
#define CPU_FUSES HOST_CPU
#else
#define CPU_FUSES 0
#endif
#if NATIVE && DOUBLE_FACTORS && !CPU_FUSES
#include "native/fma.h"
#endif
FUNCTION doubleM AddProduct(doubleM c, doubleM a, doubleM b) {
#if NATIVE && DOUBLE_FACTORS && !CPU_FUSES
  FOR_UNROLLED(int lane = 0; lane < M; lane++)
    LANE_OF(c, lane) = SoftwareFma(LANE_OF(a, lane), LANE_OF(b, lane), LANE_OF(c, lane));
  return c;
#elif NATIVE
  return CPU_FUSES ? __builtin_elementwise_fma(a, b, c) : a * b + c;
#elif PTX_ARCH || (DOUBLE_FACTORS && !CPU_FUSES)
  return fma(a, b, c);
#else
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;  // PoCL's fma() is a function call, and is eight times slower.
#endif
}

// WRITE_LANES writes the first `lanes` lanes of a vector to elements that are `stride` bytes apart. LANE_READER defines
// a function that reads such elements, and leaves zeros in the other lanes.
#if M == 1
#define WRITE_LANES(type, at, stride, lanes, value) (*(GLOBAL type*)(at) = (value))
#define LANE_READER(name, type) \
  FUNCTION type name(GLOBAL const char* at, Index stride, int lanes) { return *(GLOBAL const type*)at; }
#else
typedef floatM unaligned_float __attribute__((aligned(4)));
typedef doubleM unaligned_double __attribute__((aligned(8)));
typedef unsignedM unaligned_unsigned __attribute__((aligned(4)));
#define WRITE_LANES(type, at, stride, lanes, value)                                                       \
  do {                                                                                                    \
    if ((lanes) == M && (stride) == sizeof(type)) *(GLOBAL unaligned_##type*)(at) = (value);              \
    else                                                                                                  \
      for (int lane = 0; lane < (lanes); lane++) *(GLOBAL type*)((at) + lane * (stride)) = (value)[lane]; \
  } while (0)
#define LANE_READER(name, type)                                                                       \
  FUNCTION type##M name(GLOBAL const char* at, Index stride, int lanes) {                             \
    if (lanes == M && stride == sizeof(type)) return *(GLOBAL const unaligned_##type*)at;             \
    type##M value = 0;                                                                                \
    for (int lane = 0; lane < lanes; lane++) value[lane] = *(GLOBAL const type*)(at + lane * stride); \
    return value;                                                                                     \
  }
#endif
LANE_READER(ReadLanes, double)

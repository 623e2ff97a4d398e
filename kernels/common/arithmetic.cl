// The accumulator, doubleM, and MultiplyAdd in its form for each mode. No product kernel multiplies or adds by
// other means, except through a matrix instruction.
//
// The host defines MODE; DOUBLE_FACTORS, if a factor may be any float64; and M, how many sums one doubleM carries side
// by side. A sumM is a doubleM, except in correctly-rounded, where it is two, and for int8, where it is M integers.
//
// Every kernel takes its terms in blocks of BLOCK indices of k, in rising order:
//
//   runningM running = BeginBlock(sum);
//   for (BLOCK times) running = MultiplyAdd(running, a, b);
//   sum = EndBlock(sum, running);

#include "common/job.cl"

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
#define ROUNDED(name, type, instruction, kind)                         \
  FUNCTION type name(type x, type y) {                                 \
    type z;                                                            \
    asm(instruction " %0, %1, %2;" : "=" kind(z) : kind(x), kind(y));  \
    return z;                                                          \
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

// a * b + c. A product of two floats is exact, so the two operations are fused only where that is faster.
// With DOUBLE_FACTORS they must be, however slow that is.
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
  UNROLL for (int lane = 0; lane < M; lane++) LANE_OF(c, lane) = SoftwareFma(LANE_OF(a, lane), LANE_OF(b, lane), LANE_OF(c, lane));
  return c;
#elif NATIVE
  return CPU_FUSES ? __builtin_elementwise_fma(a, b, c) : a * b + c;
#elif PTX_ARCH || (DOUBLE_FACTORS && !CPU_FUSES)
  return fma(a, b, c);
#else
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;  // PoCL's fma() is a function call, eight times slower.
#endif
}

#if MODE == DOUBLE_PRODUCT || MODE == CORRECTLY_ROUNDED
typedef double factor;
typedef doubleM factorM;
#define TO_FACTOR(x) WIDEN(x)
#else
typedef float factor;
typedef floatM factorM;
#define TO_FACTOR(x) (x)
#endif

#if MODE == FLOAT_PRODUCT

typedef doubleM sumM, runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) {
  return AddDoubles(c, WIDEN(MultiplyFloats(a, b)));
}

#elif MODE == DOUBLE_PRODUCT

typedef doubleM sumM, runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) { return AddProduct(c, a, b); }

#elif MODE == FLOAT_BLOCK

typedef doubleM sumM;
typedef floatM runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) { return AddFloats(c, MultiplyFloats(a, b)); }
FUNCTION sumM EndBlock(sumM sum, runningM running) { return AddDoubles(sum, WIDEN(running)); }

#elif MODE == CORRECTLY_ROUNDED

// `high` starts at an offset that outweighs all the terms (store_pairs.cl), so what each addition to it loses is
// found exactly in two more operations. `low` collects that.
typedef struct { doubleM high, low; } sumM;
typedef sumM runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) {
  const doubleM high = AddProduct(c.high, a, b);
  doubleM low = AddDoubles(c.low, AddProduct(c.high - high, a, b));
#if HOST_CPU && defined(__x86_64__) && M == VECTOR_WIDTH
  __asm__ volatile("" : "+v"(low));  // Or LLVM would put these additions off, and spill their terms to memory.
#endif
  const runningM next = {high, low};
  return next;
}

#elif MODE == INTEGER || MODE == FLOAT_SUM

#if MODE == INTEGER  // A float holds every sum of up to 1024 products of int8. Unsigned sums wrap as int32's are promised to.
typedef unsignedM sumM;
#else
typedef floatM sumM;
#endif
typedef floatM runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) {
#if NATIVE
  return CPU_FUSES ? __builtin_elementwise_fma(a, b, c) : a * b + c;
#elif PTX_ARCH
  return fma(a, b, c);
#else
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
#endif
}
#if MODE == INTEGER
FUNCTION sumM EndBlock(sumM sum, runningM running) { return sum + TO_UNSIGNED(running); }
#endif

#endif

#if MODE == FLOAT_BLOCK || MODE == INTEGER
FUNCTION runningM BeginBlock(sumM sum) { return (floatM)0.0f; }
#else
FUNCTION runningM BeginBlock(sumM sum) { return sum; }
FUNCTION sumM EndBlock(sumM sum, runningM running) { return running; }
#endif

#if MODE == CORRECTLY_ROUNDED
FUNCTION sumM StartSum(doubleM offset) {
  const sumM sum = {offset, (doubleM)0.0};
  return sum;
}
FUNCTION sumM Broadcast(sumM sum, int lane) {
  const sumM one = {(doubleM)LANE_OF(sum.high, lane), (doubleM)LANE_OF(sum.low, lane)};
  return one;
}
#else
FUNCTION sumM StartSum(doubleM offset) { return (sumM)0; }
FUNCTION sumM Broadcast(sumM sum, int lane) { return (sumM)LANE_OF(sum, lane); }
#endif

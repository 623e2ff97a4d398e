// The accumulator, doubleM, and MultiplyAdd in its form for each mode. No product kernel multiplies or adds by
// other means, except through a matrix instruction.
//
// The host defines MODE, and M, how many sums one doubleM (common/vectors.cl) carries side by side.
// A sumM is a doubleM, except in correctly-rounded, where it is two, and for int8, where it is M integers.
//
// Every kernel takes its terms in blocks of BLOCK indices of k, in rising order:
//
//   runningM running = BeginBlock(sum);
//   for (BLOCK times) running = MultiplyAdd(running, a, b);
//   sum = EndBlock(sum, running);

#include "common/vectors.cl"
#include "gemm/job.cl"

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

// Defines the arithmetic of each mode: the type of its sums, and MultiplyAdd, which adds one term to them. No product
// kernel multiplies or adds by other means, except through a matrix instruction.
//
// The host defines MODE, and M, the number of sums that one doubleM (common/vectors.cl) carries side by side. A sumM
// holds M sums. It is a doubleM, except that it is two of them in correctly-rounded, M integers for int8, and a floatM
// for FLOAT_SUM. A runningM holds the sums within a block, and a `factor` is an element as it is multiplied.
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
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) { return AddDoubles(c, WIDEN(MultiplyFloats(a, b))); }

#elif MODE == DOUBLE_PRODUCT

typedef doubleM sumM, runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) { return AddProduct(c, a, b); }

#elif MODE == FLOAT_BLOCK

typedef doubleM sumM;
typedef floatM runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) { return AddFloats(c, MultiplyFloats(a, b)); }
FUNCTION sumM EndBlock(sumM sum, runningM running) { return AddDoubles(sum, WIDEN(running)); }

#elif MODE == CORRECTLY_ROUNDED

// This is a compensated sum. `high` starts at an offset that outweighs all the terms (exact/store_pairs.cl), so two
// more operations find exactly what each addition to it loses. `low` collects those losses.
typedef struct {
  doubleM high, low;
} sumM;
typedef sumM runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) {
  const doubleM high = AddProduct(c.high, a, b);
  doubleM low = AddDoubles(c.low, AddProduct(c.high - high, a, b));
#if HOST_CPU && defined(__x86_64__) && M == VECTOR_WIDTH
  __asm__ volatile("" : "+v"(low));  // Otherwise LLVM would delay these additions, and spill their terms to memory.
#endif
  const runningM next = {high, low};
  return next;
}

#elif MODE == INTEGER || MODE == FLOAT_SUM

#if MODE == INTEGER
// A float holds every sum of up to 1024 products of int8. The totals are unsigned so that they wrap modulo 2³².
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

// StartSum returns sums with no terms yet; only correctly-rounded uses the offset. Broadcast copies one lane to all.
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

// The accumulator, doubleM, and MultiplyAdd in its three forms. No kernel multiplies or adds by other means,
// except through a matrix instruction.
//
// The host defines MODE, and M: how many sums one doubleM carries side by side.
//
// Every kernel takes its terms in blocks of BLOCK indices of k, in rising order:
//
//   runningM running = BeginBlock(sum);
//   for (BLOCK times) running = MultiplyAdd(running, a, b);
//   sum = EndBlock(sum, running);

#define FLOAT_PRODUCT 0
#define DOUBLE_PRODUCT 1
#define FLOAT_BLOCK 2

#define BLOCK 16

#if M == 1
typedef float floatM;
typedef double doubleM;
#define WIDEN(x) ((double)(x))
#define NARROW(x) ((float)(x))
#else
typedef float floatM __attribute__((ext_vector_type(M)));
typedef double doubleM __attribute__((ext_vector_type(M)));
#define WIDEN(x) __builtin_convertvector(x, doubleM)
#define NARROW(x) __builtin_convertvector(x, floatM)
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

#if MODE == FLOAT_PRODUCT

typedef float factor;
typedef floatM factorM;
#define TO_FACTOR(x) (x)
typedef doubleM runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) {
  return AddDoubles(c, WIDEN(MultiplyFloats(a, b)));
}

#elif MODE == DOUBLE_PRODUCT

typedef double factor;
typedef doubleM factorM;
#define TO_FACTOR(x) WIDEN(x)
typedef doubleM runningM;
// The product of two widened floats is exact, so fusing cannot change the result. With DOUBLE_FACTORS it can,
// which is why the routines that have those do not promise the same bits on every device.
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) {
#if PTX_ARCH
  return fma(a, b, c);
#else
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;  // PoCL's fma() is a function call, eight times slower.
#endif
}

#else

typedef float factor;
typedef floatM factorM;
#define TO_FACTOR(x) (x)
typedef floatM runningM;
FUNCTION runningM MultiplyAdd(runningM c, factorM a, factorM b) { return AddFloats(c, MultiplyFloats(a, b)); }

#endif

#if MODE == FLOAT_BLOCK
FUNCTION runningM BeginBlock(doubleM sum) { return (floatM)0.0f; }
FUNCTION doubleM EndBlock(doubleM sum, runningM running) { return AddDoubles(sum, WIDEN(running)); }
#else
FUNCTION runningM BeginBlock(doubleM sum) { return sum; }
FUNCTION doubleM EndBlock(doubleM sum, runningM running) { return running; }
#endif

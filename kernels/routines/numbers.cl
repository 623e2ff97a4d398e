// The special numbers of the statistics' kernels, and their square root.

#include "common/dialect.cl"

#define NOT_A_NUMBER ((double)FLOAT_FROM_BITS(0x7fc00000u))

// +Inf stands for a result of cov or corr that may have lost digits, until recompute.cl replaces it.
#define DOUBTFUL ((double)FLOAT_FROM_BITS(0x7f800000u))

// For doubles, OpenCL and CUDA both round it correctly.
#if NATIVE
#define SQUARE_ROOT __builtin_sqrt
#else
#define SQUARE_ROOT sqrt
#endif

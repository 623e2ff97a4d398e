// The special numbers of the statistics' kernels.

#include "common/arrays.cl"

#define NOT_A_NUMBER ((double)FLOAT_FROM_BITS(0x7fc00000u))

// +Inf stands for a result of cov or corr that may have lost digits, until recompute.cl replaces it.
#define DOUBTFUL INFINITE

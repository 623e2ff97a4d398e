// Defines the special values that the statistics' kernels pass to each other.

#include "common/arrays.cl"

#define NOT_A_NUMBER ((double)FLOAT_FROM_BITS(0x7fc00000u))

// +Inf stands for a result of cov or corr that may have lost digits, until recompute.cl replaces it.
#define DOUBTFUL INFINITE

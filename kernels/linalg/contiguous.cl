// Lets the factorisations' kernels read and write vectors of doubles that lie side by side, at any alignment.

#include "common/arrays.cl"

#define LOAD(at) (*(GLOBAL const unaligned_double*)(at))
#define STORE(at, value) (*(GLOBAL unaligned_double*)(at) = (value))

// Row i of a float64 array whose rows have no gaps.
#define DOUBLES_IN_ROW(array, i) ((GLOBAL double*)((array).at + (i) * (array).row))

// The absolute values of a doubleM, in one instruction.
typedef Index IndexM __attribute__((ext_vector_type(M)));
#define MAGNITUDE(x) SAME_BITS(IndexM, doubleM, SAME_BITS(doubleM, IndexM, x) & 0x7fffffffffffffff)

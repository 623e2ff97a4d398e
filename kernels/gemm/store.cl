// Stores a task's sums, in the way of the mode. Each of the three files defines StoreLanes.

#include "gemm/target.cl"
#if MODE == INTEGER
#include "gemm/int8/store_int32.cl"
#elif MODE == CORRECTLY_ROUNDED
#include "gemm/exact/store_pairs.cl"
#else
#include "gemm/epilogue.cl"
#endif

// Stores the sums of row i, columns j ... j + M - 1. `checked` is a constant: false where they are known to exist.
FUNCTION void Store(const Job* job, const Target* target, int i, int j, sumM sum, const bool checked) {
  const int lanes = checked ? MIN(M, job->n - j) : M;
  if (checked && (i >= job->m || lanes <= 0)) return;
  StoreLanes(job, target, i, j, lanes, sum);
}

#if MODE != CORRECTLY_ROUNDED
// What those sums start from.
FUNCTION doubleM Offset(const Job* job, const Target* target, int i, int j) { return (doubleM)0.0; }
#endif

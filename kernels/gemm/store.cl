// Stores a task's sums as its mode requires. Each of the three files below defines StoreLanes for some of the modes.

#include "gemm/target.cl"
#if MODE == INTEGER
#include "gemm/int8/store_int32.cl"
#elif MODE == CORRECTLY_ROUNDED
#include "gemm/exact/store_pairs.cl"
#else
#include "gemm/epilogue.cl"
#endif

// Stores the sums of row i, columns j to j + M - 1. With `checked`, it skips those past the edges of the result.
FUNCTION void Store(const Job* job, const Target* target, int i, int j, sumM sum, const bool checked) {
  const int lanes = checked ? MIN(M, job->n - j) : M;
  if (checked && (i >= job->m || lanes <= 0)) return;
  StoreLanes(job, target, i, j, lanes, sum);
}

#if MODE != CORRECTLY_ROUNDED
// Returns the offset from which those sums start. Only correctly-rounded has one (exact/store_pairs.cl).
FUNCTION doubleM Offset(const Job* job, const Target* target, int i, int j) { return (doubleM)0.0; }
#endif

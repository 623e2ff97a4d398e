// The start and the store of correctly-rounded's compensated sums, which round.cl finishes.

#include "gemm/target.cl"
#include "gemm/exact/lines.cl"

// What the sums of row i, columns j ... j + M - 1, start from: the product of the norms of their row and column.
FUNCTION doubleM Offset(const Job* job, const Target* target, int i, int j) {
  if (i >= job->m || j >= job->n) return (doubleM)0.0;
  GLOBAL const Line *row = FindLines(job, target->scratch, target->task, false) + i, *column = row - i + job->m + j;
  return MultiplyDoubles((doubleM)row->norm, ReadLanes((GLOBAL const char*)&column->norm, sizeof(Line), MIN(M, job->n - j)));
}

FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
#if RESIDUES  // Its other residue tiles keep their residues.
  if (!IsCompensated(job, target->scratch, target->task / job->slices, i, j)) return;
#endif
  GLOBAL double* high = FindPair(job, target->scratch, target->task, i, j);
  WRITE_LANES(double, (GLOBAL char*)high, sizeof(double), lanes, sum.high);
  WRITE_LANES(double, (GLOBAL char*)(high + PAIR_GAP), sizeof(double), lanes, sum.low);
}

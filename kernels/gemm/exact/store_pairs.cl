// Starts and stores the compensated sums of a correctly-rounded product. Each is a pair of doubles in the scratch
// buffer, which round.cl or gemm/cpu/round_blocks.cl then rounds.

#include "gemm/target.cl"
#include "gemm/exact/lines.cl"

// Returns the offsets from which the sums of row i, columns j to j + M - 1, start. Each is the product of the norms of
// its row and its column.
FUNCTION doubleM Offset(const Job* job, const Target* target, int i, int j) {
  if (i >= job->m || j >= job->n) return (doubleM)0.0;
  GLOBAL const Line *row = FindLines(job, target->scratch, target->task, false) + i, *column = row - i + job->m + j;
  return MultiplyDoubles((doubleM)row->norm,
                         ReadLanes((GLOBAL const char*)&column->norm, sizeof(Line), MIN(M, job->n - j)));
}

FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
#if RESIDUES  // A pair would overwrite the residues of a tile that still needs them.
  if (!IsCompensated(job, target->scratch, target->task / job->slices, i, j)) return;
#endif
  GLOBAL double* high = FindPair(job, target->scratch, target->task, i, j);
  WRITE_LANES(double, (GLOBAL char*)high, sizeof(double), lanes, sum.high);
  WRITE_LANES(double, (GLOBAL char*)(high + PAIR_GAP), sizeof(double), lanes, sum.low);
}

// Starts and stores the compensated sums of a correctly-rounded product. Each is left in the scratch buffer as a pair
// of doubles, for round.cl or gemm/cpu/round_blocks.cl to round.
//
// Where a real product has only one slice, job->exact.rounds_early is set. Nearly every sum is then rounded and stored
// here, which saves two passes over memory. Only the doubtful ones are left as pairs, and are marked.

#include "common/estimate.cl"
#include "gemm/epilogue.cl"
#include "gemm/exact/lines.cl"

#if M == 1
typedef Index IndexM;
#define DOUBLES_FROM_BITS(bits) DOUBLE_FROM_BITS(bits)
#else
typedef Index IndexM __attribute__((ext_vector_type(M)));
#define DOUBLES_FROM_BITS(bits) SAME_BITS(IndexM, doubleM, bits)
#endif

// Returns one 64-bit word of the Lines of columns j to j + M - 1. Word 0 is `norm`, and word 1 starts with `grid`.
// Lanes past the last column repeat it.
FUNCTION IndexM ReadColumnWords(const Job* job, const Target* target, int j, const int word) {
  GLOBAL const Index* words = (GLOBAL const Index*)(FindLines(job, target->scratch, target->task, true) + j) + word;
  IndexM x;
  if (j + M <= job->n)
    FOR_LANES
      LANE_OF(x, lane) = words[2 * lane];
  else
    FOR_LANES
      LANE_OF(x, lane) = words[2 * MIN(lane, job->n - 1 - j)];
  return x;
}

// Returns the offsets from which the sums of row i, columns j to j + M - 1, start. Each is the product of the norms of
// its row and its column.
FUNCTION doubleM Offset(const Job* job, const Target* target, int i, int j) {
  if (i >= job->m || j >= job->n) return (doubleM)0.0;
  return MultiplyDoubles((doubleM)FindLines(job, target->scratch, target->task, false)[i].norm,
                         DOUBLES_FROM_BITS(ReadColumnWords(job, target, j, 0)));
}

#if !RESIDUES
// Rounds and stores the sums of all the lanes and returns true, or stores none if any is doubtful or is not wanted.
FUNCTION bool StoreRounded(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
  const doubleM offset = Offset(job, target, i, j), high = sum.high - offset,
                rounding = ROUNDING_OF_LOW(offset, job->k);
  // The product of the two lines' grids. A Line's `grid` is the lowest 16 bits of its second word.
  const Index row_grid = FindLines(job, target->scratch, target->task, false)[i].grid;
  const doubleM grids = DOUBLES_FROM_BITS(((ReadColumnWords(job, target, j, 1) + (row_grid + 1023)) & 2047) << 52);
  Estimate estimate = {high, (doubleM)0.0, rounding <= grids ? (doubleM)0.0 : (double)job->k * rounding};
  estimate.low = TwoSum(&estimate.high, sum.low);
  doubleM least, most;
  RoundBothEnds(&estimate, &least, &most);
  IndexM is_sure = (IndexM)(least == most);
  if (!HAS_MISSING_TRIANGLE) is_sure |= (IndexM)(high - high != 0), least = high - high != 0 ? high : least;

  Index all_are_sure = IsWanted(job, i, j, 1, 1) && IsWanted(job, i, j + lanes - 1, 1, 1);
  FOR_LANES
    all_are_sure &= LANE_OF(is_sure, lane) | (lane >= lanes);
  if (all_are_sure) StoreResults(job, target, i, j, lanes, least);
  return all_are_sure;
}
#endif

FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
#if RESIDUES  // A pair would overwrite the residues of a tile that still needs them.
  if (!IsCompensated(job, target->scratch, target->task / job->slices, i, j)) return;
#else
  if (job->exact.rounds_early) {
    if (StoreRounded(job, target, i, j, lanes, sum)) return;
    for (int lane = 0; lane < lanes; lane++) FindMark(job, target->scratch, target->task, i, j)[lane] = 1;
  }
#endif
  GLOBAL double* high = FindPair(job, target->scratch, target->task, i, j);
  WRITE_LANES(double, (GLOBAL char*)high, sizeof(double), lanes, sum.high);
  WRITE_LANES(double, (GLOBAL char*)(high + PAIR_GAP), sizeof(double), lanes, sum.low);
}

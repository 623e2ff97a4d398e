// Starts and stores the compensated sums of a correctly-rounded product. Each is left in the scratch buffer as a pair of
// doubles, for round.cl or gemm/cpu/round_blocks.cl to round.
//
// Where a real product has only one slice, job->exact.rounds_early is set. Nearly every sum is then rounded and stored
// here, which saves two passes over memory. Only the doubtful ones are left as pairs, and are marked.

#include "common/estimate.cl"
#include "gemm/epilogue.cl"
#include "gemm/exact/lines.cl"

#define FOR_LANES FOR_UNROLLED(int lane = 0; lane < M; lane++)

// Returns the offsets from which the sums of row i, columns j to j + M - 1, start. Each is the product of the norms of
// its row and its column. Lanes past the last column repeat it.
FUNCTION doubleM Offset(const Job* job, const Target* target, int i, int j) {
  if (i >= job->m || j >= job->n) return (doubleM)0.0;
  GLOBAL const Line *row = FindLines(job, target->scratch, target->task, false) + i, *columns = row - i + job->m;
  doubleM norms;
  FOR_LANES
    LANE_OF(norms, lane) = columns[MIN(j + lane, job->n - 1)].norm;
  return MultiplyDoubles((doubleM)row->norm, norms);
}

#if !RESIDUES
// Rounds and stores the sums of all the lanes and returns true, or stores none if any is doubtful or is not wanted.
FUNCTION bool StoreRounded(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
  GLOBAL const Line *row = FindLines(job, target->scratch, target->task, false) + i, *columns = row - i + job->m;
  const doubleM offset = Offset(job, target, i, j), high = sum.high - offset,
                rounding = ROUNDING_OF_LOW(offset, job->k);
  doubleM grids, least, most;
  FOR_LANES
    LANE_OF(grids, lane) = PowerOfTwo(row->grid + columns[MIN(j + lane, job->n - 1)].grid);
  Estimate estimate = {high, (doubleM)0.0, (double)job->k * rounding};
  FOR_LANES
    if (LANE_OF(rounding, lane) <= LANE_OF(grids, lane)) LANE_OF(estimate.lost, lane) = 0;
  estimate.low = TwoSum(&estimate.high, sum.low);
  RoundBothEnds(&estimate, &least, &most);

  bool is_sure = IsWanted(job, i, j, 1, 1) && IsWanted(job, i, j + lanes - 1, 1, 1);
  FOR_LANES {
    const bool is_infinite = !HAS_MISSING_TRIANGLE & (LANE_OF(high, lane) - LANE_OF(high, lane) != 0);
    is_sure &= (LANE_OF(least, lane) == LANE_OF(most, lane)) | is_infinite | (lane >= lanes);
    if (is_infinite) LANE_OF(least, lane) = LANE_OF(high, lane);
  }
  if (is_sure) StoreResults(job, target, i, j, lanes, least);
  return is_sure;
}
#endif

FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
#if RESIDUES  // A pair would overwrite the residues of a tile that still needs them.
  if (!IsCompensated(job, target->scratch, target->task / job->slices, i, j)) return;
#else
  if (job->exact.rounds_early) {
    const bool is_stored = StoreRounded(job, target, i, j, lanes, sum);
    FOR_LANES
      if (lane < lanes) FindMark(job, target->scratch, target->task, i, j)[lane] = !is_stored;
    if (is_stored) return;
  }
#endif
  GLOBAL double* high = FindPair(job, target->scratch, target->task, i, j);
  WRITE_LANES(double, (GLOBAL char*)high, sizeof(double), lanes, sum.high);
  WRITE_LANES(double, (GLOBAL char*)(high + PAIR_GAP), sizeof(double), lanes, sum.low);
}

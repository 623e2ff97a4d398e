// Rebuilds sums from their residues, and stores each whose rounding is beyond doubt, which is nearly every one. It
// marks the others for round.cl, or on the native engine for gemm/cpu/round_blocks.cl. A launch that leaves or takes a
// running total marks them all.
//
// The host defines DEPTH, the length of the product's slices. This launch's own slice is all of k. It also defines
// SIMPLE, which says that there is one slice and no running total, and saves a GPU many registers.
//
// A work-item takes four vectors of neighbouring places (residue_tiles.cl), and a work-group ROWS rows of a residue
// tile.

#include "gemm/store.cl"
#include "gemm/exact/pieces.cl"

#define PLACES (4 * M)
#define FOR_VECTORS FOR_UNROLLED(int v = 0; v < 4; v++)
#define COLUMN(v, lane) COLUMN_AT_PLACE(place + (v) * M + (lane))

typedef struct {
  Estimate estimate;
  doubleM wild;  // the sum of its terms that are Inf or NaN
} Sum;

// Reads the `count` residues of four vectors of results, and sums them with their weights.
FUNCTION void ReadLimbs(Limbs* limbs, GLOBAL const char* at, int count) {
  FOR_VECTORS
    FOR_UNROLLED(int l = 0; l < 3; l++) limbs[v].at[l] = 0;
#if M == 1
  int words[MOST_MODULI];
  FOR_UNROLLED(int number = 0; number < MOST_MODULI; number++)
    words[number] = number < count ? *(GLOBAL const int*)(at + number * RESIDUE_TILE_RESULTS) : 0;
#define ADD_RESIDUES(most, limb_count)                    \
  FOR_UNROLLED(int number = 0; number < (most); number++) \
    if (number < count)                                   \
      FOR_VECTORS                                         \
        AddResidue(limbs + v, (signed char)(words[number] >> 8 * v), count, number, limb_count);
  if (count <= MODULI_IN_TWO_LIMBS) {
    ADD_RESIDUES(MODULI_IN_TWO_LIMBS, 2)
  } else {
    ADD_RESIDUES(MOST_MODULI, 3)
  }
#else
  typedef signed char charM __attribute__((ext_vector_type(M)));
  for (int number = 0; number < count; number++, at += RESIDUE_TILE_RESULTS) {
    PREFETCH(at + 4 * RESIDUE_TILE);
    FOR_VECTORS
      AddResidue(limbs + v, WIDEN(__builtin_convertvector(((const charM*)at)[v], intM)), count, number, 3);
  }
#endif
}

// Returns a bound on what the outliers of a line drop from a sum. Each outlier drops less than the unit, and by Cauchy
// and Schwarz the other line's elements there sum to less than its norm times the root of their number. The bound is
// Inf if the line holds Inf or NaN.
FUNCTION double MostDropped(Line line, int unit, Line other) {
  if (line.outliers >= NOT_FINITE) return FLOAT_FROM_BITS(0x7f800000u);
  return PowerOfTwo(unit + Exponent(line.outliers - 1) / 2 + 1) * (other.norm * 0.67);
}

// Adds what the outliers of row i and column j drop to one lane's sum, or where they are many, a bound to its error.
FUNCTION void AddOutliers(Sum* sum, int lane, const Job* job, GLOBAL char* scratch, unsigned task, Operands from, int i,
                          int j) {
  GLOBAL const Scheme* scheme = (GLOBAL const Scheme*)scratch;
  const Line row = FindLines(job, scratch, task, false)[i], column = FindLines(job, scratch, task, true)[j];
  const int row_unit = UnitExponent(row.norm, scheme->bits[0]),
            column_unit = UnitExponent(column.norm, scheme->bits[1]);
  if (IS_BOUNDED(row)) LANE_OF(sum->estimate.lost, lane) += MostDropped(row, row_unit, column);
  if (IS_BOUNDED(column)) LANE_OF(sum->estimate.lost, lane) += MostDropped(column, column_unit, row);
  const int of_row = IS_BOUNDED(row) ? 0 : OUTLIER_COUNT(row),
            of_column = IS_BOUNDED(column) ? 0 : OUTLIER_COUNT(column);
  FOR_ROLLED(int e = 0; e < of_row + of_column; e++) {
    const bool of_b = e >= of_row;
    const int p = FindOutliers(job, scratch, task, of_b, of_b ? j : i)[of_b ? e - of_row : e];
    const double piece =
        OutlierPiece(job, Advance(from.a, i, 0), Advance(from.b, j, 0), p, of_b, row_unit, column_unit);
    if (Exponent(piece) == 1024) {
      LANE_OF(sum->wild, lane) += piece;
    } else {  // This is AddToLow, for one lane.
      const double before = LANE_OF(sum->estimate.low, lane), after = before + piece, taken = after - before;
      const double lost = (before - (after - taken)) + (piece - taken);
      LANE_OF(sum->estimate.low, lane) = after, LANE_OF(sum->estimate.lost, lane) += ABS(lost);
    }
  }
}

// Adds one slice to the sums of a work-item's places, unless `decides` is false. Either way, it returns a bit for each
// place whose row or column is truncated.
FUNCTION unsigned AddSlice(Sum* sums, const bool is_first, const bool decides, const Job* job, GLOBAL char* scratch,
                           unsigned task, Operands from, int i, int place) {
  const Scheme scheme = *(GLOBAL const Scheme*)scratch;
  const Line row = FindLines(job, scratch, task, false)[i];
  const int row_unit = UnitExponent(row.norm, scheme.bits[0]);
  unsigned truncated = 0, irregular = 0;
  doubleM scales[4];
  FOR_VECTORS
    FOR_LANES {
      const Line column = FindLines(job, scratch, task, true)[MIN(COLUMN(v, lane), job->n - 1)];
      LANE_OF(scales[v], lane) = PowerOfTwo(row_unit + UnitExponent(column.norm, scheme.bits[1]));
      irregular |= (unsigned)((row.outliers | column.outliers) != 0) << (v * M + lane);
      truncated |= (unsigned)(IS_TRUNCATED(row) | IS_TRUNCATED(column)) << (v * M + lane);
    }
  if (!decides) return truncated;

  Limbs limbs[4];
  ReadLimbs(limbs, FindResidue(job, scratch, task, i, place), scheme.moduli);
  FOR_VECTORS {
    Estimate* estimate = &sums[v].estimate;
    FinishLimbs(limbs + v, scheme.moduli, scales[v]);
    if (is_first) {
      estimate->high = limbs[v].at[2], estimate->lost = sums[v].wild = 0;
      estimate->low = TwoSum(&estimate->high, limbs[v].at[1]);
    } else {
      AddToEstimate(estimate, limbs[v].at[2]), AddToEstimate(estimate, limbs[v].at[1]);
    }
    AddToEstimate(estimate, limbs[v].at[0]);
  }
#if M == 1
  FOR_VECTORS
    if (irregular >> v & 1) AddOutliers(sums + v, 0, job, scratch, task, from, i, MIN(COLUMN(v, 0), job->n - 1));
#else
  for (int e; irregular; irregular &= irregular - 1)
    e = __builtin_ctz(irregular),
    AddOutliers(sums + e / M, e % M, job, scratch, task, from, i, MIN(place + e, job->n - 1));
#endif
  return truncated;
}

// Rebuilds PLACES results of row i, from `place` on, and stores or marks each.
FULL_WIDTH FUNCTION void Rebuild(const Job* job, Operands from, const Target* target, int i, int place) {
  const bool decides = SIMPLE || (job->final && !target->carry);
  const unsigned slices = SIMPLE ? 1 : CEIL_DIV(job->k, DEPTH);
  Sum sums[4];
  unsigned truncated = 0, doubts = 0, wanted = 0;
  FOR_ROLLED(unsigned slice = 0; slice < slices; slice++) {
    truncated |= AddSlice(sums, !slice, decides, job, target->scratch, target->task * slices + slice, from, i, place);
    from.a = Advance(from.a, 0, DEPTH), from.b = Advance(from.b, 0, DEPTH);
  }

  doubleM results[4];
  FOR_VECTORS {
    doubleM most;
    if (decides) RoundBothEnds(&sums[v].estimate, results + v, &most);
    FOR_LANES {
      const bool is_wild =
          decides && LANE_OF(sums[v].wild, lane) != 0 && Exponent(LANE_OF(sums[v].estimate.lost, lane)) < 1024;
      doubts |= (unsigned)(!decides || (!is_wild && LANE_OF(results[v], lane) != LANE_OF(most, lane)))
                << (v * M + lane);
      wanted |= (unsigned)(COLUMN(v, lane) < job->n && IsWanted(job, i, COLUMN(v, lane), 1, 1)) << (v * M + lane);
      if (is_wild) LANE_OF(results[v], lane) = LANE_OF(sums[v].wild, lane);
    }
  }
  unsigned count = 0;
  for (unsigned left = doubts & truncated & wanted; left; left &= left - 1) count++;
  if (count) ATOMIC_ADD(FindDoubtCount(job, target->scratch, target->task, i, place), count);

#if M == 1
  if (PARTS == 2) doubts |= (doubts & 5) << 1 | (doubts & 10) >> 1;
  FOR_VECTORS
    if (v % PARTS == 0 && (wanted & ~doubts) >> v & 1) StoreResult(job, target, i, WHOLE(COLUMN(v, 0)), results + v);
#else
  FOR_VECTORS {  // A vector is stored whole or not at all.
    const int lanes = MIN(M, job->n - COLUMN(v, 0));
    const unsigned mine = lanes <= 0 ? 0 : ((1u << lanes) - 1) << v * M;
    if (mine & (doubts | ~wanted) || PARTS == 2) doubts |= mine;
    else if (mine) StoreResults(job, target, i, COLUMN(v, 0), lanes, results[v]);
  }
#endif
  FOR_UNROLLED(int e = 0; e < M; e++)
    FindMarks(job, target->scratch, target->task, i, place)[e] = (doubts & wanted) >> 4 * e & 15;
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const unsigned across = CEIL_DIV(job->n, RESIDUE_TILE), per_member = across * CEIL_DIV(job->m, ROWS);
  FOR_MY_GROUPS_SHARE(number, per_member * job->tasks) {
    const unsigned member = (unsigned)number / per_member, band = (unsigned)number % per_member;
    const Operands from = FIND_OPERANDS(member);
    const Target target = FIND_TARGET(member);
    FOR_ROLLED(unsigned item = LOCAL_ID; item < ROWS * RESIDUE_TILE / PLACES; item += THREADS) {
      const int i = band / across * ROWS + item / (RESIDUE_TILE / PLACES),
                place = band % across * RESIDUE_TILE + item % (RESIDUE_TILE / PLACES) * PLACES;
      if (i < job->m) Rebuild(job, from, &target, i, place);
    }
  }
}

// Adds one slice of k of a result to an Estimate or a Superaccumulator. The slice has left either a compensated sum or
// residues. Both give a few doubles, called pieces, whose sum is the slice's, exactly or within a known bound.

#include "common/estimate.cl"
#include "gemm/forms.cl"
#include "gemm/exact/lines.cl"
#if RESIDUES
#include "gemm/exact/pieces.cl"
#endif

// Adds a piece to `estimate` or to `exact`. Here and below, the other of the two is a constant null.
FUNCTION void Take(Estimate* estimate, Superaccumulator* exact, double piece) {
  if (exact) AddExactly(exact, piece);
  else AddToEstimate(estimate, piece);
}

#if RESIDUES

#define OUTLIERS_AT_ONCE (HOST_CPU ? 1 : 4)  // A GPU reads several, to have their loads in flight together.

// Adds the pieces of a slice's residues and outliers. If a line is truncated, it adds nothing and returns false, and
// the caller must add the slice's terms.
FUNCTION bool TakeResidues(Estimate* estimate, Superaccumulator* exact, const Job* job, GLOBAL char* scratch,
                           unsigned task, int i, int j, Source x, Source y) {
  const Scheme scheme = *(GLOBAL const Scheme*)scratch;
  const Line row = FindLines(job, scratch, task, false)[i], column = FindLines(job, scratch, task, true)[j];
  if (IS_TRUNCATED(row) || IS_TRUNCATED(column)) return false;
  const int row_unit = UnitExponent(row.norm, scheme.bits[0]), column_unit = UnitExponent(column.norm, scheme.bits[1]);
  GLOBAL const signed char* residues =
      (GLOBAL const signed char*)FindResidue(job, scratch, task, i, PLACE_OF_COLUMN(j));
  Limbs limbs = {{0, 0, 0}};
  _Pragma("unroll 4") for (int number = 0; number < scheme.moduli; number++)
    AddResidue(&limbs, residues[number * RESIDUE_TILE_RESULTS], scheme.moduli, number, 3);
  FinishLimbs(&limbs, scheme.moduli, PowerOfTwo(row_unit + column_unit));
  FOR_UNROLLED(int l = 2; l >= 0; l--) Take(estimate, exact, limbs.at[l]);
  FOR_UNROLLED(int of_b = 0; of_b < 2; of_b++) {
    GLOBAL const unsigned short* places = FindOutliers(job, scratch, task, of_b, of_b ? j : i);
    const int count = OUTLIER_COUNT(of_b ? column : row);
    FOR_ROLLED(int first = 0; first < count; first += OUTLIERS_AT_ONCE) {
      double pieces[OUTLIERS_AT_ONCE];
      FOR_UNROLLED(int e = 0; e < OUTLIERS_AT_ONCE; e++)
        pieces[e] = OutlierPiece(job, x, y, places[MIN(first + e, count - 1)], of_b, row_unit, column_unit);
      FOR_UNROLLED(int e = 0; e < OUTLIERS_AT_ONCE; e++)
        if (first + e < count) Take(estimate, exact, pieces[e]);
    }
  }
  return true;
}

#endif

// Adds the two pieces of a slice's compensated sum. If they may be inexact, a first attempt adds their bound to the
// estimate's error. A later one adds nothing and returns false, and the caller must add the slice's terms.
FUNCTION bool TakePair(Estimate* estimate, Superaccumulator* exact, bool is_first_attempt, const Job* job,
                       GLOBAL char* scratch, unsigned task, int i, int j, int k) {
  GLOBAL const Line *row = FindLines(job, scratch, task, false) + i, *column = FindLines(job, scratch, task, true) + j;
  GLOBAL const double* pair = FindPair(job, scratch, task, i, j);
  const double offset = MultiplyDoubles(row->norm, column->norm), high = pair[0] - offset;
  const double rounding = ROUNDING_OF_LOW(offset, k);
  const bool finite = high - high == 0, is_exact = rounding <= PowerOfTwo(row->grid + column->grid);
  if (!is_first_attempt && (finite ? !is_exact : HAS_MISSING_TRIANGLE)) return false;
  Take(estimate, exact, high);
  if (finite) Take(estimate, exact, pair[PAIR_GAP]);
  if (estimate && !is_exact) estimate->lost += k * rounding;
  return true;
}

// Adds the pieces of result (i, j) in slice number `slice` of a member of the batch, or returns false if its terms are
// needed instead. `x` and `y` stand at the start of that slice, which has k indices.
FUNCTION bool TakeSlice(Estimate* estimate, Superaccumulator* exact, bool is_first_attempt, const Job* job,
                        GLOBAL char* scratch, unsigned member, int slice, int i, int j, Source x, Source y, int k) {
  const unsigned task = member * CEIL_DIV(job->k, DEPTH) + slice;
#if RESIDUES
  if (!IsCompensated(job, scratch, member, i, j)) return TakeResidues(estimate, exact, job, scratch, task, i, j, x, y);
#endif
  return TakePair(estimate, exact, is_first_attempt, job, scratch, task, i, j, k);
}

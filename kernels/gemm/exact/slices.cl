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

// Adds the pieces of a slice's residues and outliers. If a line is truncated, it adds nothing and returns false, and
// the caller must add the slice's terms.
FUNCTION bool TakeResidues(Estimate* estimate, Superaccumulator* exact, const Job* job, GLOBAL char* scratch,
                           unsigned task, int i, int place, Source x, Source y) {
  const int j = COLUMN_AT_PLACE(place);
  const Scheme scheme = *(GLOBAL const Scheme*)scratch;
  const Line row = FindLines(job, scratch, task, false)[i], column = FindLines(job, scratch, task, true)[j];
  if (IS_TRUNCATED(row) || IS_TRUNCATED(column)) return false;
  const int row_unit = UnitExponent(row.norm, scheme.bits[0]), column_unit = UnitExponent(column.norm, scheme.bits[1]);
  GLOBAL const signed char* residues = (GLOBAL const signed char*)FindResidue(job, scratch, task, i, place);
  Limbs limbs = {{0, 0, 0}};
  _Pragma("unroll 4") for (int number = 0; number < scheme.moduli; number++)
    AddResidue(&limbs, residues[number * RESIDUE_TILE_RESULTS], scheme.moduli, number, 3);
  FinishLimbs(&limbs, scheme.moduli, PowerOfTwo(row_unit + column_unit));
  FOR_UNROLLED(int l = 2; l >= 0; l--) Take(estimate, exact, limbs.at[l]);
  FOR_ROLLED(int e = 0; e < OUTLIER_COUNT(row) + OUTLIER_COUNT(column); e++) {
    const bool of_b = e >= OUTLIER_COUNT(row);
    const int p = FindOutliers(job, scratch, task, of_b)[of_b ? j : i].place[of_b ? e - OUTLIER_COUNT(row) : e];
    Take(estimate, exact, OutlierPiece(job, x, y, p, of_b, row_unit, column_unit));
  }
  return true;
}

#endif

// Returns the most that one addition to the low part of a compensated sum of k terms can lose. That part is at most 2⁵³
// times as large.
FUNCTION double RoundingOfLow(double offset, int k) { return k * 0x1p-106 * offset; }

// Returns whether a compensated sum is exact, which it is if its terms are all multiples of a power of two that is at
// least `rounding`.
FUNCTION bool LosesNothing(double rounding, GLOBAL const Line* row, GLOBAL const Line* column) {
  return rounding <= PowerOfTwo(row->grid + column->grid);
}

// Adds the two pieces of a slice's compensated sum. If they may be inexact, a first attempt adds their bound to the
// estimate's error. A later one adds nothing and returns false, and the caller must add the slice's terms.
FUNCTION bool TakePair(Estimate* estimate, Superaccumulator* exact, bool is_first_attempt, const Job* job,
                       GLOBAL char* scratch, unsigned task, int i, int j, int k) {
  GLOBAL const Line *row = FindLines(job, scratch, task, false) + i, *column = FindLines(job, scratch, task, true) + j;
  GLOBAL const double* pair = FindPair(job, scratch, task, i, j);
  const double offset = MultiplyDoubles(row->norm, column->norm), high = pair[0] - offset;
  const double rounding = RoundingOfLow(offset, k);
  const bool finite = high - high == 0, is_exact = LosesNothing(rounding, row, column);
  // An Inf or NaN is the true one, unless it came from the zeros that stand in for a missing triangle.
  const bool has_triangle = FORM_OF(TYPE_A) == TRIANGULAR || FORM_OF(TYPE_B) == TRIANGULAR;
  if (!is_first_attempt && (finite ? !is_exact : has_triangle)) return false;
  Take(estimate, exact, high);
  if (finite) Take(estimate, exact, pair[PAIR_GAP]);
  if (estimate && !is_exact) estimate->lost += k * rounding;
  return true;
}

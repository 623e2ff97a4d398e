// Turns a result's residues and outliers in one slice into pieces. Those are a few doubles that add up exactly to the
// slice's sum, unless one of its two lines is truncated (moduli.cl).

#include "common/estimate.cl"
#include "gemm/forms.cl"
#include "gemm/exact/moduli.cl"

// For each count of moduli, this has each modulus's weight in the Chinese remainder theorem, then the moduli's product,
// and then that product's inverse. A number is three limbs of 42 bits, so that sums of small multiples are exact.
CONSTANT double weights[MOST_MODULI][MOST_MODULI + 2][3] = {WEIGHTS};

typedef struct {
  doubleM at[3];
} Limbs;
#define MODULI_IN_TWO_LIMBS 10

// Adds a residue times the weight of modulus `number`, where `count` moduli are in use.
FUNCTION void AddResidue(Limbs* limbs, doubleM residue, int count, int number, const int limb_count) {
  FOR_UNROLLED(int l = 0; l < limb_count; l++)
    limbs->at[l] = AddProduct(limbs->at[l], residue, (doubleM)weights[count - 1][number][l]);
}

// Subtracts the nearest multiple of the moduli's product, and multiplies the rest by `scale`, the two lines' units.
FUNCTION void FinishLimbs(Limbs* limbs, int count, doubleM scale) {
  const doubleM turns = AddProduct((doubleM)0x1.8p52, limbs->at[0] + limbs->at[1] + limbs->at[2],
                                   (doubleM)weights[count - 1][MOST_MODULI + 1][0]) -
                        0x1.8p52;
  AddResidue(limbs, -turns, count, MOST_MODULI, 3);
  FOR_UNROLLED(int l = 0; l < 3; l++) limbs->at[l] = MultiplyDoubles(limbs->at[l], scale);
}

// Returns what residues leave out of the term at index p of k. For an outlier of the row that is (dropped part of a) x
// b, and for one of the column (kept part of a) x (dropped part of b). Inf and NaN are multiplied by the whole of the
// other factor, which gives the term's true value.
FUNCTION double OutlierPiece(const Job* job, Source x, Source y, int p, const bool of_b, int row_unit,
                             int column_unit) {
  float a = ReadFactor(Advance(x, 0, p), TYPE_A), b = ReadFactor(Advance(y, 0, p), TYPE_B);
  const float a_kept = Kept(a, row_unit), b_dropped = b - Kept(b, column_unit);
  a = !of_b ? a - a_kept : b - b == 0 ? a_kept : a, b = of_b ? b_dropped : b;
  return IsTerm(job, x, y, p) ? (double)a * (double)b : 0;
}

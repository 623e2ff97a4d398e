// Defines the moduli with which int8 products give exact sums, by the Chinese remainder theorem.
// docs/internals/correct-rounding.md has the method, and the tables come from sdgemm/gemm/families/moduli.py.
//
// Each line is taken as integers times a power of two, its unit. If each operand's integers have Scheme.bits bits, a
// sum of their products is less than half the product of the moduli in size, so its residues determine it. An element
// that is no multiple of the unit is an outlier. Its residues are those of the next multiple toward zero.

#include "gemm/exact/lines.cl"

#define MOST_BITS 94  // in the integers of one operand

// A Line's `outliers` counts its outliers, and also gains NOT_FINITE for each Inf or NaN. If a line has more than
// FEW_OUTLIERS, what they drop is at first only bounded, and is added just to the sums that the bound leaves in doubt.
// A line with more than its list can hold is truncated, and such sums then need their terms.
#define OUTLIER_COUNT(line) ((line).outliers % NOT_FINITE)
#define IS_BOUNDED(line) (OUTLIER_COUNT(line) > FEW_OUTLIERS)
#define IS_TRUNCATED(line) (OUTLIER_COUNT(line) > job->exact.list_length)

// `of_bytes` has the residues of 256^0 ... 256^11 as int8, and `of_bias` those of -2^31, -2^63 and -2^95.
typedef struct {
  unsigned value;
  float inverse;
  unsigned of_bytes[3], of_bias[3];
} Modulus;

CONSTANT Modulus moduli[MOST_MODULI] = {MODULI};
CONSTANT int capacities[MOST_MODULI] = {CAPACITIES};  // the bits that the first 1, 2, ... moduli hold

// Returns the exponent of the unit of a line that has this norm, for integers of `bits` bits.
FUNCTION int UnitExponent(double norm, int bits) { return MAX(Exponent(norm) - bits, -149); }

// Returns the part of x that residues hold: x rounded toward zero to a multiple of 2^unit, or 0 for Inf and NaN.
FUNCTION float Kept(float x, int unit) {
  const unsigned bits = BITS_OF_FLOAT(x);
  const int field = bits >> 23 & 255, dropped = MAX(0, unit + 150 - MAX(field, 1));
  return field == 255 || dropped > 23 ? 0 : FLOAT_FROM_BITS(bits >> dropped << dropped);
}

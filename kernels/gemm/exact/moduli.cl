// Exact products by the Chinese remainder theorem. The tables come from sdgemm/gemm/families/moduli.py.
//
// Each line is taken as integers times a power of two, its unit. With Scheme.bits for each operand, a sum of their
// products is less than half the product of the moduli in size, so its residues determine it.
// An element that is no such multiple is an outlier. Its residues are those of the part that is, toward zero.

#include "gemm/exact/lines.cl"

#define MOST_BITS 94

// A Line's `outliers` counts them, and gains NOT_FINITE for each Inf or NaN. Past MOST_OUTLIERS the list is of no use,
// and the line is truncated: what its outliers drop is only bounded.
#define NOT_FINITE 0x10000
#define OUTLIER_COUNT(line) ((line).outliers % NOT_FINITE)
#define IS_TRUNCATED(line) (OUTLIER_COUNT(line) > MOST_OUTLIERS)

// `of_bytes` has the residues of 256^0 ... 256^11 as int8, and `of_bias` those of -2^31, -2^63 and -2^95.
typedef struct { unsigned value; float inverse; unsigned of_bytes[3], of_bias[3]; } Modulus;

CONSTANT Modulus moduli[MOST_MODULI] = {MODULI};
CONSTANT int capacities[MOST_MODULI] = {CAPACITIES};  // in bits, of the first 1, 2, ... moduli

FUNCTION int UnitExponent(double norm, int bits) { return MAX(Exponent(norm) - bits, -149); }

// The part of x that has residues. Inf and NaN have none.
FUNCTION float Kept(float x, int unit) {
  const unsigned bits = BITS_OF_FLOAT(x);
  const int field = bits >> 23 & 255, dropped = MAX(0, unit + 150 - MAX(field, 1));
  return field == 255 || dropped > 23 ? 0 : FLOAT_FROM_BITS(bits >> dropped << dropped);
}

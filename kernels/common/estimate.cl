// Sums with a known error. An Estimate holds a sum as high + low, and in `lost` a bound on what rounding has taken from
// it. That nearly always tells how the true sum rounds. docs/internals/correct-rounding.md has the proofs.

#include "common/vectors.cl"

#if M == 1
#define MAGNITUDE(x) DOUBLE_FROM_BITS(BITS_OF_DOUBLE(x) & 0x7fffffffffffffff)
#elif NATIVE
#define MAGNITUDE(x) __builtin_elementwise_abs(x)
#else
#define MAGNITUDE(x) ABS(x)
#endif

#define FOR_LANES FOR_UNROLLED(int lane = 0; lane < M; lane++)

typedef struct {
  doubleM high, low, lost;
} Estimate;

// Adds x to *sum, and returns exactly what the rounding lost (Knuth's TwoSum).
FUNCTION doubleM TwoSum(doubleM* sum, doubleM x) {
  const doubleM before = *sum, after = AddDoubles(before, x), taken = after - before;
  *sum = after;
  return (before - (after - taken)) + (x - taken);
}

// Adds a piece straight to the low part, which suits a piece that is too small to change the high part.
FUNCTION void AddToLow(Estimate* sum, doubleM piece) { sum->lost += MAGNITUDE(TwoSum(&sum->low, piece)); }
FUNCTION void AddToEstimate(Estimate* sum, doubleM piece) { AddToLow(sum, TwoSum(&sum->high, piece)); }

// Rounds both ends of the interval that holds the true sum. Rounding keeps order, so if *least equals *most, that is
// the correctly rounded sum.
FUNCTION void RoundBothEnds(const Estimate* sum, doubleM* least, doubleM* most) {
  const doubleM margin = sum->lost == 0 ? (doubleM)0.0 : 1.0625 * sum->lost + 0x1p-51 * MAGNITUDE(sum->low);
  *least = AddDoubles(sum->high, sum->low - margin), *most = AddDoubles(sum->high, AddDoubles(sum->low, margin));
}

// An Estimate is a sum in two doubles, with a bound on what it has lost. docs/correct-rounding.md has the proofs.

#include "common/vectors.cl"

#if M == 1
#define MAGNITUDE(x) DOUBLE_FROM_BITS(BITS_OF_DOUBLE(x) & 0x7fffffffffffffff)
#else
#define MAGNITUDE(x) __builtin_elementwise_abs(x)
#endif

typedef struct { doubleM high, low, lost; } Estimate;

// Adds x, and returns what the rounding lost.
FUNCTION doubleM TwoSum(doubleM* sum, doubleM x) {
  const doubleM before = *sum, after = AddDoubles(before, x), taken = after - before;
  *sum = after;
  return (before - (after - taken)) + (x - taken);
}

// For a piece that is too small to matter to the high part.
FUNCTION void AddToLow(Estimate* sum, doubleM piece) { sum->lost += MAGNITUDE(TwoSum(&sum->low, piece)); }
FUNCTION void AddToEstimate(Estimate* sum, doubleM piece) { AddToLow(sum, TwoSum(&sum->high, piece)); }

// Both ends of the interval that holds the true sum, rounded. Rounding keeps order, so where they are equal, it is the
// true sum's rounding.
FUNCTION void RoundBothEnds(const Estimate* sum, doubleM* least, doubleM* most) {
  doubleM margin = 1.0625 * sum->lost + 0x1p-51 * MAGNITUDE(sum->low);
  UNROLL for (int lane = 0; lane < M; lane++) if (LANE_OF(sum->lost, lane) == 0) LANE_OF(margin, lane) = 0;
  *least = AddDoubles(sum->high, sum->low - margin), *most = AddDoubles(sum->high, AddDoubles(sum->low, margin));
}

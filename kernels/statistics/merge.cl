// Adds two matrices of Superaccumulators. It propagates the carries, so that no digit overflows however many sums are
// merged, and so that equal sums have equal words.

#include "common/superaccumulator.cl"
#include "common/elementwise.cl"

FUNCTION void Visit(const Arguments* args, int i, int j) {
  Superaccumulator sum = *(GLOBAL const Superaccumulator*)AT(args->first, i, j);
  GLOBAL const Superaccumulator* other = (GLOBAL const Superaccumulator*)AT(args->second, i, j);
  for (int d = 0; d < DIGITS; d++) sum.digit[d] += other->digit[d];
  sum.infinities |= other->infinities;
  Carry(&sum);
  *(GLOBAL Superaccumulator*)AT(args->result, i, j) = sum;
}

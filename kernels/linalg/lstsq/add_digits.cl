// Adds the Superaccumulators of all pairs of slices to each element of `totals`.
//
// A total has SHORT_DIGITS digits of 16 bits, lowest first, in units of 2^LOWEST_EXPONENT. Each is from -2¹⁵ to
// 2¹⁵ - 1, so the leading digits of a negative number are 0 too. One more short is nonzero after NaN or Inf.

#include "common/superaccumulator.cl"
#include "common/elementwise.cl"

FUNCTION void Visit(const Arguments* args, int i, int j) {
  Index words[DIGITS + 1];
  FOR_UNROLLED(int d = 0; d <= DIGITS; d++) words[d] = 0;
  bool is_finite = true;
  FOR_ROLLED(int left = 0; left < args->lefts; left++)
    FOR_ROLLED(int right = 0; right < args->rights; right++) {
      GLOBAL const Superaccumulator* sum =
          (GLOBAL const Superaccumulator*)(AT(args->sums, i, j) + left * args->sums.left + right * args->sums.right);
      FOR_UNROLLED(int d = 0; d < DIGITS; d++) words[d] += sum->digit[d];
      is_finite &= !sum->infinities;
    }
  GLOBAL short* total = (GLOBAL short*)AT(args->totals, i, j);
  Index carried = 0;
  FOR_UNROLLED(int d = 0; d < SHORT_DIGITS; d++) {
    carried += total[d] + (d % 2 ? 0 : words[d / 2]) + 0x8000;
    total[d] = (short)((carried & 0xffff) - 0x8000);
    carried >>= 16;
  }
  if (!is_finite) total[SHORT_DIGITS] = 1;
}

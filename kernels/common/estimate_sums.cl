// Estimates a Superaccumulator that lies in memory, with no branch and no carries. So a GPU keeps the work in
// registers, and a CPU's compiler turns a loop over many sums into vectors.

#include "common/estimate.cl"
#include "common/superaccumulator.cl"

// Does what TwoSum does in half the operations, provided that *sum is a multiple of x's ulp (Dekker's FastTwoSum).
FUNCTION double FastTwoSum(double* sum, double x) {
  const double before = *sum;
  *sum = AddDoubles(before, x);
  return x - (*sum - before);
}

// Adds digit number `place` to an Estimate of the higher digits, and returns the digit plus 2⁵¹. That is converted to a
// double by making it the fraction of one whose ulp is the digit's unit, so the caller must check that it is below 2⁵².
FUNCTION Unsigned64 AddDigit(Estimate* sum, Index digit, const int place) {
  const Unsigned64 biased = (Unsigned64)digit + ((Unsigned64)1 << 51);
  const double base = PowerOfTwo(32 * place + LOWEST_EXPONENT + 52);
  const double piece = DOUBLE_FROM_BITS(BITS_OF_DOUBLE(base) | (Index)biased) - 1.5 * base;
  sum->lost += MAGNITUDE(FastTwoSum(&sum->low, FastTwoSum(&sum->high, piece)));
  return biased;
}

// Moves all that it can of the low part to the high part, which leaves at most half an ulp of that.
FUNCTION void Normalise(Estimate* sum) { sum->low = TwoSum(&sum->high, sum->low); }

// Returns a normalised Estimate of a sum whose words lie `stride` apart. It is NaN if the sum is not finite, or if a
// digit is beyond ±2⁵¹. The highest digits come first, so the leading ones of a negative sum cancel with no rounding.
FUNCTION Estimate EstimateOfWords(const Index* words, const int stride) {
  Estimate sum = {0, 0, 0};
  Unsigned64 sizes = 0;
  FOR_UNROLLED(int d = DIGITS - 1; d >= 0; d--) sizes |= AddDigit(&sum, words[d * stride], d);
  if (sizes >> 52 | words[DIGITS * stride]) sum.high = FLOAT_FROM_BITS(0x7fc00000u);
  Normalise(&sum);
  return sum;
}

// Two neighbouring words of a Superaccumulator, which an NVIDIA GPU reads with one instruction.
typedef struct __attribute__((aligned(PTX_ARCH ? 16 : 8))) {
  Index even, odd;
} TwoWords;

FUNCTION Estimate EstimateOf(GLOBAL const Superaccumulator* exact) {
  Index words[SUM_WORDS];
  FOR_UNROLLED(int w = 0; w < SUM_WORDS; w += 2) {
    const TwoWords two = ((GLOBAL const TwoWords*)exact)[w / 2];
    words[w] = two.even, words[w + 1] = two.odd;
  }
  return EstimateOfWords(words, 1);
}

#if NATIVE
// Copies a run of records of `length` words, so that word w of record e is words[w * RUN + e]. A vectorised loop could
// otherwise read them only with gather instructions, which many CPUs run slowly.
FUNCTION void TransposeRecords(void* words, const void* records, const int length, int count) {
  _Pragma("clang loop vectorize(disable) unroll(disable)") for (int e = 0; e < count; e++)
    FOR_UNROLLED(int w = 0; w < length; w++) ((Index*)words)[w * RUN + e] = ((const Index*)records)[e * length + w];
}
#endif

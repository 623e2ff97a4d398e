// Sums with no rounding. A Superaccumulator is a fixed-point number that spans every product of two floats.
//
// Its digits are 32 bits apart, lowest first. Each is held in 64 bits, and so has room for 2³¹ additions before Carry
// must be called. `infinities` is nonzero in its lower half if +Inf was added, in its upper half if -Inf was, and in
// both after NaN. Two such sums add word by word.

#include "common/dialect.cl"

#define LOWEST_EXPONENT -298  // the exponent of the square of the smallest subnormal float
#define DIGIT_MASK 0xffffffff
#define SUM_WORDS (DIGITS + 1)  // the 64-bit words of a Superaccumulator, of which the last is `infinities`

FUNCTION int Exponent(double x) { return (int)(BITS_OF_DOUBLE(x) >> 52 & 2047) - 1023; }
FUNCTION double PowerOfTwo(int exponent) { return DOUBLE_FROM_BITS((Index)(exponent + 1023) << 52); }

FUNCTION void ClearSuperaccumulator(Superaccumulator* sum) {
  for (int d = 0; d < DIGITS; d++) sum->digit[d] = 0;
  sum->infinities = 0;
}

// Adds x exactly. It must be Inf, NaN, or a multiple of 2^LOWEST_EXPONENT that is below 2²⁹⁸ in size.
FUNCTION void AddExactly(Superaccumulator* sum, double x) {
  const Index bits = BITS_OF_DOUBLE(x), one = 1;
  const int exponent = (int)(bits >> 52) & 2047;
  if (exponent == 2047) sum->infinities |= (Index)!(x < 0) | (Index)!(x > 0) << 32;
  if (exponent == 2047 || exponent == 0) return;
  const int lowest = exponent - 1075 - LOWEST_EXPONENT, place = MAX(lowest, 0), shift = place & 31;
  const Index size = ((bits & ((one << 52) - 1)) | one << 52) >> (place - lowest), value = bits < 0 ? -size : size;
  const Index upper = value >> (32 - shift);
  Index* digit = sum->digit + (place >> 5);
  digit[0] += (unsigned)value << shift;
  digit[1] += upper & DIGIT_MASK;
  digit[2] += upper >> 32;
}

// Propagates the carries, which leaves every digit but the last between 0 and 2³² - 1.
FUNCTION void Carry(Superaccumulator* sum) {
  FOR_ROLLED(int d = 0; d < DIGITS - 1; d++) {
    sum->digit[d + 1] += sum->digit[d] >> 32;
    sum->digit[d] &= DIGIT_MASK;
  }
}

// Returns the +Inf, -Inf or NaN for which a nonzero `infinities` stands.
FUNCTION double Infinite(Index infinities) {
  const double infinity = FLOAT_FROM_BITS(0x7f800000u);
  return (infinities & DIGIT_MASK ? infinity : 0) - (infinities >> 32 ? infinity : 0);
}

// Returns the double nearest to three consecutive digits. `last` is the lowest, and is digit number `place`.
FUNCTION double RoundDigits(Index first, Index second, Index last, int place) {
  const Index upper = first << 16 | second >> 16, lower = (second & 0xffff) << 32 | last;
  return ((double)upper * 0x1p48 + (double)lower) * PowerOfTwo(32 * place + LOWEST_EXPONENT);
}

// Returns the double nearest to the sum, ties to even. The sum is overwritten.
FUNCTION double Nearest(Superaccumulator* sum) {
  if (sum->infinities) return Infinite(sum->infinities);
  Carry(sum);
  const bool negative = sum->digit[DIGITS - 1] < 0;
  if (negative) {
    FOR_ROLLED(int d = 0; d < DIGITS; d++) sum->digit[d] = -sum->digit[d];
    Carry(sum);
  }
  int top = DIGITS - 1;
  while (top > 2 && !sum->digit[top]) top--;
  // Three digits reach well below the rounding, so their last bit can be a sticky bit for all the lower digits.
  Index beyond = 0;
  FOR_ROLLED(int d = 0; d < top - 2; d++) beyond |= sum->digit[d] != 0;
  const double size = RoundDigits(sum->digit[top], sum->digit[top - 1], sum->digit[top - 2] | beyond, top - 2);
  return negative ? -size : size;
}

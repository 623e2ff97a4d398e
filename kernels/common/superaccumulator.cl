// A Superaccumulator is a sum with no rounding: a fixed-point number that spans every product of two floats, in digits of 32 bits.
// A digit has room for 2³¹ additions before it must carry. Two such sums add word by word.

#include "common/dialect.cl"

#define LOWEST_EXPONENT -298  // of the smallest subnormal float, squared
#define DIGIT_MASK 0xffffffff

FUNCTION int Exponent(double x) { return (int)(BITS_OF_DOUBLE(x) >> 52 & 2047) - 1023; }
FUNCTION double PowerOfTwo(int exponent) { return DOUBLE_FROM_BITS((Index)(exponent + 1023) << 52); }

FUNCTION void ClearSuperaccumulator(Superaccumulator* sum) {
  for (int d = 0; d < DIGITS; d++) sum->digit[d] = 0;
  sum->infinities = 0;
}

// x is not finite, or is a multiple of 2^LOWEST_EXPONENT below 2²⁹⁸.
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

// Leaves every digit but the last from 0 to 2³² - 1.
FUNCTION void Carry(Superaccumulator* sum) {
  NO_UNROLL for (int d = 0; d < DIGITS - 1; d++) {
    sum->digit[d + 1] += sum->digit[d] >> 32;
    sum->digit[d] &= DIGIT_MASK;
  }
}

FUNCTION double Infinite(Index infinities) {
  const double infinity = FLOAT_FROM_BITS(0x7f800000u);
  return (infinities & DIGIT_MASK ? infinity : 0) - (infinities >> 32 ? infinity : 0);
}

// The double nearest to three digits, the last of which is digit number `place`.
FUNCTION double RoundDigits(Index first, Index second, Index last, int place) {
  const Index upper = first << 16 | second >> 16, lower = (second & 0xffff) << 32 | last;
  return ((double)upper * 0x1p48 + (double)lower) * PowerOfTwo(32 * place + LOWEST_EXPONENT);
}

// The nearest double, ties to even. It spoils the sum.
FUNCTION double Nearest(Superaccumulator* sum) {
  if (sum->infinities) return Infinite(sum->infinities);
  Carry(sum);
  const bool negative = sum->digit[DIGITS - 1] < 0;
  if (negative) {
    NO_UNROLL for (int d = 0; d < DIGITS; d++) sum->digit[d] = -sum->digit[d];
    Carry(sum);
  }
  int top = DIGITS - 1;
  while (top > 2 && !sum->digit[top]) top--;
  // Three digits reach well below the rounding, so their last bit can stand for all that lies beyond them.
  Index beyond = 0;
  NO_UNROLL for (int d = 0; d < top - 2; d++) beyond |= sum->digit[d] != 0;
  const double size = RoundDigits(sum->digit[top], sum->digit[top - 1], sum->digit[top - 2] | beyond, top - 2);
  return negative ? -size : size;
}

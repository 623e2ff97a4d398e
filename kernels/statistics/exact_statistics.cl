// Computes the statistics of Moments from its Superaccumulators, in integers up to the one rounding.
//
// args->count is the number of rows, at most 2⁵³, and args->divisor is that number less ddof.

#include "common/superaccumulator.cl"
#include "statistics/numbers.cl"

typedef GLOBAL const Superaccumulator* Sum;

#define WIDE_DIGITS 22  // enough for the number of rows times a sum of products
#define SUM_DIGITS 11   // enough for a sum of floats, in units of the smallest float
#define WINDOW 8        // the leading digits that are divided, of which two divisions leave four or more

// An integer times 2^LOWEST_EXPONENT, like a Superaccumulator.
typedef struct {
  Index digit[WIDE_DIGITS];
} Wide;

// Replaces a number by its magnitude, in digits from 0 to 2³² - 1, and returns its sign.
FUNCTION int TakeSign(Wide* x) {
  Index carry = 0;
  FOR_ROLLED(int d = 0; d < WIDE_DIGITS; d++) carry += x->digit[d], x->digit[d] = carry & DIGIT_MASK, carry >>= 32;
  if (!carry) return 1;
  carry = 0;
  FOR_ROLLED(int d = 0; d < WIDE_DIGITS; d++) carry -= x->digit[d], x->digit[d] = carry & DIGIT_MASK, carry >>= 32;
  return -1;
}

// Reads the magnitude of a Superaccumulator into x, and returns its sign.
FUNCTION int ReadWide(Wide* x, Sum exact) {
  FOR_ROLLED(int d = 0; d < WIDE_DIGITS; d++) x->digit[d] = d < DIGITS ? exact->digit[d] : 0;
  return TakeSign(x);
}

// Reads the magnitude of a sum of floats into x, in units of the smallest float, and returns its sign. The product of
// two such magnitudes is in a Wide's own units.
FUNCTION int ReadSum(Wide* x, Sum exact) {
  const int sign = ReadWide(x, exact), whole = -LOWEST_EXPONENT / 2 / 32, shift = -LOWEST_EXPONENT / 2 % 32;
  FOR_ROLLED(int d = 0; d < SUM_DIGITS; d++)
    x->digit[d] = (x->digit[d + whole] >> shift | x->digit[d + whole + 1] << (32 - shift)) & DIGIT_MASK;
  return sign;
}

// Adds sign * x * digit to the digits from `to` on. x has `length` digits.
FUNCTION void AddMultiple(Index* to, const Wide* x, const int length, Index digit, int sign) {
  FOR_ROLLED(int d = 0; d < length && digit; d++) {
    const Unsigned64 product = (Unsigned64)x->digit[d] * (Unsigned64)digit;
    to[d] += sign * (Index)(product & DIGIT_MASK);
    to[d + 1] += sign * (Index)(product >> 32);
  }
}

// Sets `result` to the magnitude of rows * Σxy - Σx * Σy, and returns its sign.
FUNCTION int Comoment(Wide* result, Index rows, Sum products, Sum x_sum, Sum y_sum) {
  Wide x, y;
  FOR_ROLLED(int d = 0; d < WIDE_DIGITS; d++) result->digit[d] = 0;
  int sign = ReadWide(&x, products);
  FOR_ROLLED(int d = 0; d < 2; d++) AddMultiple(result->digit + d, &x, DIGITS, rows >> 32 * d & DIGIT_MASK, sign);
  sign = -ReadSum(&x, x_sum) * ReadSum(&y, y_sum);
  FOR_ROLLED(int d = 0; d < SUM_DIGITS; d++) AddMultiple(result->digit + d, &x, SUM_DIGITS, y.digit[d], sign);
  return TakeSign(result);
}

FUNCTION int LeadingDigit(const Wide* x) {
  int top = WIDE_DIGITS - 1;
  while (top > 0 && !x->digit[top]) top--;
  return top;
}

// Divides a window of digits in place, highest first, and returns the remainder. Each digit of the quotient is
// estimated in doubles, to within 1. The remainder is right modulo 2⁶⁴, which is enough to correct the estimate.
FUNCTION Index Divide(Index* window, Index divisor) {
  Index rest = 0;
  FOR_ROLLED(int d = 0; d < WINDOW; d++) {
    Index digit = (Index)(((double)rest * 0x1p32 + (double)window[d]) / (double)divisor);
    rest = (Index)(((Unsigned64)rest << 32) + (Unsigned64)window[d] - (Unsigned64)digit * (Unsigned64)divisor);
    if (rest < 0) rest += divisor, digit--;
    if (rest >= divisor) rest -= divisor, digit++;
    window[d] = digit;
  }
  return rest;
}

// Returns the double nearest to x / (first * second), where x is a magnitude.
FUNCTION double NearestQuotient(const Wide* x, Index first, Index second) {
  const int top = LeadingDigit(x);
  Index window[WINDOW], beyond = 0;
  FOR_ROLLED(int d = 0; d < WINDOW; d++) window[d] = d <= top ? x->digit[top - d] : 0;
  FOR_ROLLED(int d = 0; d <= top - WINDOW; d++) beyond |= x->digit[d];
  beyond |= Divide(window, first);
  beyond |= Divide(window, second);
  int lead = 0;
  while (lead < WINDOW - 3 && !window[lead]) lead++;
  FOR_ROLLED(int d = lead + 3; d < WINDOW; d++) beyond |= window[d];
  return RoundDigits(window[lead], window[lead + 1], window[lead + 2] | (beyond != 0), top - lead - 2);
}

// A magnitude as the sum of two doubles, right to 96 bits.
typedef struct {
  double high, low;
} Pair;

FUNCTION Pair ToPair(const Wide* x) {
  const int top = LeadingDigit(x);
  Pair pair = {0, 0};
  FOR_ROLLED(int d = top; d >= MAX(0, top - 3); d--) {
    const double piece = MultiplyDoubles((double)x->digit[d], PowerOfTwo(32 * d + LOWEST_EXPONENT));
    const double high = AddDoubles(pair.high, piece);
    pair.low = AddDoubles(pair.low, AddDoubles(piece, pair.high - high)), pair.high = high;
  }
  return pair;
}

FUNCTION double ExactMean(const Arguments* args, Sum x_sum) {
  if (x_sum->infinities) return Infinite(x_sum->infinities);
  Wide x;
  const int sign = ReadWide(&x, x_sum);
  return sign * NearestQuotient(&x, (Index)args->count, 1);
}

// Returns the covariance of two finite columns.
FUNCTION double ExactCovariance(const Arguments* args, Sum products, Sum x_sum, Sum y_sum) {
  Wide x;
  const int sign = Comoment(&x, (Index)args->count, products, x_sum, y_sum);
  return sign * NearestQuotient(&x, (Index)args->count, (Index)args->divisor);
}

// Returns Pearson's r of two finite columns that vary. Each operation's error is carried in a second double, so that
// only the last rounding counts.
FUNCTION double ExactCorrelation(const Arguments* args, Sum products, Sum x_sum, Sum y_sum, Sum x_squares,
                                 Sum y_squares) {
  Pair pairs[3];  // the comoments of x with x, of y with y, and of x with y
  int sign;
  FOR_ROLLED(int which = 0; which < 3; which++) {
    Wide wide;
    sign = Comoment(&wide, (Index)args->count,
                    which == 0   ? x_squares
                    : which == 1 ? y_squares
                                 : products,
                    which == 1 ? y_sum : x_sum, which == 0 ? x_sum : y_sum);
    pairs[which] = ToPair(&wide);
  }
  const Pair x = pairs[0], y = pairs[1], xy = pairs[2];
  const double both = MultiplyDoubles(x.high, y.high);
  const double both_low = AddProduct(AddProduct(AddProduct(-both, x.high, y.high), x.high, y.low), x.low, y.high);
  const double root = sqrt(both), root_low = AddDoubles(AddProduct(both, -root, root), both_low) / (root + root);
  const double r = xy.high / root, rest = AddProduct(AddDoubles(AddProduct(xy.high, -r, root), xy.low), -r, root_low);
  return sign * AddDoubles(r, rest / root);
}

// Defines the elementary functions and activations of a model, with the same bits on every device.
//
// Arguments hold float32 values. Results are right to about 2^-33 of themselves, so that rounding them to float32 is
// off by barely more than half an ulp. To change or reorder any operation here would change the bits of results.

#include "torch/lanes.cl"

#define MATH FULL_WIDTH FUNCTION doubleM
#define SIGN_BIT ((Index)((Unsigned64)1 << 63))
#define ROUNDER 0x1.8p52  // Adding it leaves the nearest integer in the low bits, for numbers below 2^51.
#define LN2 0x1.62e42fefa39efp-1

// Declares `result` as the sum of c[i] x^i, by Horner's rule. The coefficients c are given from the lowest up.
#define POLYNOMIAL(result, x, ...)                                             \
  doubleM result;                                                              \
  {                                                                            \
    const double c[] = {__VA_ARGS__};                                          \
    const int last = sizeof c / sizeof c[0] - 1;                               \
    result = ALL(c[last]);                                                     \
    FOR_UNROLLED(int i = last - 1; i >= 0; i--) result = FMA(result, x, c[i]); \
  }

MATH Magnitude(doubleM x) { return FROM_BITS(BITS(x) & ~SIGN_BIT); }
MATH WithSignOf(doubleM magnitude, doubleM x) { return FROM_BITS(BITS(magnitude) | (BITS(x) & SIGN_BIT)); }
MATH Nearest(doubleM x) { return SUB(ADD(x, ROUNDER), ROUNDER); }

// Returns q, and sets *power, such that e^x = *power * (1 + q), for |x| <= 700. With x = n ln 2 + r, *power is 2^n, and
// q is Taylor's series in r.
MATH ExpInParts(doubleM x, doubleM* power) {
  const doubleM shifted = FMA(x, 0x1.71547652b82fep0, ROUNDER + 1023), r = FMA(SUB(shifted, ROUNDER + 1023), -LN2, x);
  *power = FROM_BITS((BITS(shifted) & (Index)0x7ff) << 52);
  POLYNOMIAL(series, r, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880)
  return MUL(series, r);
}

// Returns e^x. It is exactly 0 below -700, so that what a mask hides adds nothing to a sum.
MATH Exp(doubleM x) {
  doubleM power;
  const doubleM rest = ExpInParts(AT_MOST(x, 700.), &power);
  return CHOOSE(x < -700., 0., FMA(power, rest, power));
}

MATH Expm1(doubleM x) {
  doubleM power;
  const doubleM rest = ExpInParts(AT_LEAST(AT_MOST(x, 700.), -700.), &power);
  return CHOOSE(x == 0., x, FMA(power, rest, SUB(power, 1.)));
}

// Returns ln x, for any float64 but a subnormal one. With x = 2^n f and f near 1, ln f = 2 atanh((f - 1) / (f + 1)).
MATH Log(doubleM x) {
  // The constant makes the exponent go up at the root of 2, and not at 2.
  const IndexM biased = (BITS(x) + (Index)0x00095f619980c433) >> 52 & (Index)0x7ff;
  const doubleM f = FROM_BITS(BITS(x) - ((biased - (Index)1023) << 52));
  const doubleM n = SUB(FROM_BITS(biased | (Index)0x433 << 52), 0x1p52 + 1023);
  const doubleM s = SUB(f, 1.) / ADD(f, 1.), square = MUL(s, s);
  POLYNOMIAL(series, square, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17)
  const doubleM finite = FMA(n, LN2, MUL(series, s));
  return CHOOSE(x > 0., CHOOSE(x < INFINITE, finite, x), CHOOSE(x == 0., -INFINITE, NOT_A_NUMBER));
}

// Returns ln(1 + x). Below 2^-18 two terms of the series suffice, and above it 1 + x loses under 2^-35 of x.
MATH Log1p(doubleM x) { return CHOOSE(Magnitude(x) < 0x1p-18, MUL(x, FMA(x, -0.5, 1.)), Log(ADD(x, 1.))); }

MATH Tanh(doubleM x) {
  const doubleM grown = Expm1(MUL(Magnitude(x), 2.));
  return WithSignOf(grown / ADD(grown, 2.), x);
}

// Returns erfc(a) for a >= 0, as e^(-a²) t P(t) with t = 3 / (3 + a). P was fitted by mpmath.chebyfit for a up to 11.5,
// beyond which the result underflows in float32.
MATH Erfc(doubleM a) {
  a = AT_MOST(a, 11.5);
  const doubleM t = ALL(3.) / ADD(a, 3.);
  POLYNOMIAL(fit, t, 0.1880628064503729, 0.1880760986877199, 0.17742004856555962, 0.1584984901289763,
             0.11620817497476338, 0.13982147604725167, -0.09446717700992116, 0.38334993069495943, -0.6181155129984325,
             0.7794887558377799, -0.7041068311224212, 0.3872281066062886, -0.11626051206639948, 0.014796145204967066)
  doubleM power;
  const doubleM rest = ExpInParts(-MUL(a, a), &power);
  return MUL(MUL(fit, t), FMA(power, rest, power));
}

MATH Erf(doubleM x) {
  const doubleM a = Magnitude(x), square = MUL(x, x);
  POLYNOMIAL(series, square, 1, -1. / 3, 1. / 10, -1. / 42, 1. / 216)
  return WithSignOf(CHOOSE(a < 0.125, MUL(MUL(series, a), 1.1283791670955126), SUB(1., Erfc(a))), x);
}

// The factor x of an activation, clamped from below so that x = -Inf gives the product -0, and not NaN.
#define GATED(x) AT_LEAST(x, -1000.)

MATH Gelu(doubleM x) {
  const doubleM tail = MUL(Erfc(MUL(Magnitude(x), 0.7071067811865476)), 0.5);
  return MUL(GATED(x), CHOOSE(x < 0., tail, SUB(1., tail)));
}

MATH OverOnePlusExp(doubleM x, doubleM exponent) { return x / ADD(Exp(exponent), 1.); }

// Returns GELU's tanh approximation. It uses (1 + tanh u) / 2 = 1 / (1 + e^(-2u)), which does not cancel.
MATH GeluTanh(doubleM x) {
  return OverOnePlusExp(GATED(x), MUL(MUL(x, FMA(MUL(x, x), 0.044715, 1.)), -1.5957691216057308));
}

// Returns sin(x + quarters * pi / 2). To reduce x, it is multiplied by 2 / pi in pieces of 24 bits. Each such product
// is exact, and so is dropping whole turns from it.
MATH Sine(doubleM x, double quarters) {
  const double pieces[] = {0xa2f983p-24,  0x6e4e44p-48,  0x1529fcp-72,  0x2757d1p-96, 0xf534ddp-120,
                           0xc0db62p-144, 0x95993cp-168, 0x439041p-192, 0xfe5163p-216};
  doubleM whole = ALL(quarters), part = ALL(0.);
  FOR_UNROLLED(int i = 0; i < 9; i++) {
    const doubleM product = MUL(x, pieces[i]);
    part = ADD(part, CHOOSE(Magnitude(product) < 0x1p51, FMA(Nearest(MUL(product, 0.25)), -4., product), 0.));
    const doubleM nearest = Nearest(part);
    whole = ADD(whole, nearest), part = SUB(part, nearest);
  }
  const doubleM r = MUL(part, 1.5707963267948966), square = MUL(r, r);
  POLYNOMIAL(sine, square, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800)
  POLYNOMIAL(cosine, square, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800, 1. / 479001600)
  const IndexM quadrant = BITS(ADD(whole, ROUNDER));
  const doubleM value = CHOOSE((quadrant & (Index)1) != (Index)0, cosine, MUL(sine, r));
  return CHOOSE(Magnitude(x) < INFINITE, CHOOSE((quadrant & (Index)2) != (Index)0, -value, value), NOT_A_NUMBER);
}

// Returns x^y, with the special cases of C's pow. A square is exact here, so it has the bits of x * x.
MATH Power(doubleM x, doubleM y) {
  const doubleM a = Magnitude(x), size = Exp(CHOOSE(a == 1., MUL(AT_MOST(Magnitude(y), 1.), 0.), MUL(y, Log(a))));
  const doubleM small = AT_MOST(Magnitude(y), 0x1p30), half_of_it = MUL(small, 0.5);  // From 2^24 on, y is even.
  const doubleM if_whole = CHOOSE(Nearest(half_of_it) == half_of_it, size, WithSignOf(size, x));
  const doubleM if_not = CHOOSE(x < 0., CHOOSE(a < INFINITE, NOT_A_NUMBER, size), size);
  const doubleM power = CHOOSE(y == 2., MUL(x, x), CHOOSE(Nearest(small) == small, if_whole, if_not));
  return CHOOSE(y == 0., 1., CHOOSE(x == 1., 1., power));
}

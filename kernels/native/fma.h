// Computes a correctly rounded a * b + c in integer arithmetic, for processors with no FMA instruction. The C library's
// fma() is not used, because it does not round correctly on every platform.

typedef unsigned __int128 Unsigned128;

// The magnitude of a finite, nonzero double: significand * 2^exponent, with the significand's top bit at 2⁵².
typedef struct {
  Unsigned64 significand;
  int exponent;
} Unpacked;

FUNCTION Unpacked UnpackDouble(double x) {
  const int field = BITS_OF_DOUBLE(x) >> 52 & 2047;
  const Unsigned64 significand = (BITS_OF_DOUBLE(x) & ((1ull << 52) - 1)) | (Unsigned64)(field != 0) << 52;
  const int shift = __builtin_clzll(significand) - 11;
  return (Unpacked){significand << shift, MAX(field, 1) - 1075 - shift};
}

// Shifts right, and sets the lowest bit (the sticky bit) if anything was lost.
FUNCTION Unsigned128 ShiftRightSticky(Unsigned128 x, int count) {
  return count > 127 ? x != 0 : x >> count | (x >> count << count != x);
}

// Returns the double nearest to size * 2^exponent, ties to even. The size is not zero.
FUNCTION double RoundToDouble(Unsigned128 size, int exponent) {
  const int top = exponent + (size >> 64 ? 127 - __builtin_clzll(size >> 64) : 63 - __builtin_clzll(size));
  if (top > 1023) return __builtin_inf();
  const int unit = MAX(top - 52, -1074), shift = unit - 2 - exponent;
  // This is the size in quarters of a unit in the last place.
  const Unsigned64 quarters = shift > 0 ? ShiftRightSticky(size, shift) : size << -shift;
  // The significand's top bit, and a carry out of the rounding, each add one to the exponent's field.
  return DOUBLE_FROM_BITS(((Unsigned64)(unit + 1074) << 52) + ((quarters + 1 + (quarters >> 2 & 1)) >> 2));
}

static __attribute__((noinline)) double SoftwareFma(double a, double b, double c) {
  if (a == 0 || b == 0 || !__builtin_isfinite(a) || !__builtin_isfinite(b)) return a * b + c;  // The product is exact.
  if (!__builtin_isfinite(c)) return c + c;
  if (c == 0) return a * b;  // A product that underflows to zero keeps its own sign.

  // Both terms start just below 2¹²⁶. One that loses bits in being aligned is then too small to cancel the other.
  const Unpacked x = UnpackDouble(a), y = UnpackDouble(b), z = UnpackDouble(c);
  const int product_exponent = x.exponent + y.exponent - 20, addend_exponent = z.exponent - 73;
  const int exponent = MAX(product_exponent, addend_exponent);
  const __int128 product =
      ShiftRightSticky((Unsigned128)x.significand * y.significand << 20, exponent - product_exponent);
  const __int128 addend = ShiftRightSticky((Unsigned128)z.significand << 73, exponent - addend_exponent);
  const __int128 sum = ((a < 0) != (b < 0) ? -product : product) + (c < 0 ? -addend : addend);
  return sum == 0 ? 0.0 : sum < 0 ? -RoundToDouble(-sum, exponent) : RoundToDouble(sum, exponent);
}

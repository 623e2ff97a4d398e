// Cuts each element of `data`, or its exact product with its row's weight, into float32 slices whose sum is exact.
//
// The exponents of such numbers span far more than a float's, so they are divided into bands of BAND_WIDTH. A launch
// keeps the numbers of one band, scaled into the range of floats, and writes zeros for the others. It sets bits of
// `findings` for each band that it meets other than band 0, which has all ordinary numbers, and for invalid weights.
//
// A row of weight 0 gives zeros, whatever it holds. Elsewhere NaN and Inf give NaN.

#include "common/superaccumulator.cl"
#include "common/elementwise.cl"

// Returns the significand of a finite, nonzero number, from 1 to 2 in size, and adds its exponent to `exponent`.
FUNCTION double Significand(double x, int* exponent) {
  if (Exponent(x) == -1023) x = MultiplyDoubles(x, 0x1p64), *exponent -= 64;
  *exponent += Exponent(x);
  return DOUBLE_FROM_BITS((BITS_OF_DOUBLE(x) & ~((Index)2047 << 52)) | (Index)1023 << 52);
}

FUNCTION void Visit(const Arguments* args, int i, int j) {
  const double x = ReadNumber(AT(args->data, i, j), args->data.type);
  const double weight = args->weights.type == ABSENT ? 1.0 : ReadNumber(AT(args->weights, i, j), args->weights.type);
  unsigned found = Exponent(weight) == 1024 ? WEIGHT_NOT_FINITE : weight < 0 ? WEIGHT_NEGATIVE : 0;
  double high = 0, low = 0, scale = 1;
  if (!found && weight != 0 && x != 0) {
    int exponent = 0;
    high = Significand(x, &exponent);
    if (args->is_weighted) {
      const double first = high, second = Significand(weight, &exponent);
      high = MultiplyDoubles(first, second);
      low = AddProduct(-high, first, second);
    }
    const int band = (exponent - BAND_START + LOW_BANDS * BAND_WIDTH) / BAND_WIDTH - LOW_BANDS;
    if (Exponent(x) == 1024) high = x - x;
    else if (band != args->band) high = low = 0;
    else scale = PowerOfTwo(exponent - band * BAND_WIDTH + BAND_BIAS);
    if (band) found = 1u << (band + LOW_BANDS);
  }
  if (found) ATOMIC_OR((GLOBAL unsigned*)args->findings.at, found);

  // high + low is below 2, or 4 if it is weighted. Each slice rounds what is left to a grid `slice_bits` finer.
  for (int slice = 0; slice < args->slices; slice++) {
    const double rounder = MultiplyDoubles(1.5, PowerOfTwo(53 + args->is_weighted - (slice + 1) * args->slice_bits));
    const double taken = (high + rounder) - rounder, left = high - taken;
    *(GLOBAL float*)(AT(args->result, i, j) + slice * args->result.slice) = (float)MultiplyDoubles(taken, scale);
    high = left + low;
    low -= high - left;
  }
}

// Subtracts matrix times correction from each system's residual, on a CPU. The matrix is in bands (equilibrate.cl).
//
// A residual is the unevaluated sum of `levels` doubles. Every product is split exactly into two doubles, and each
// level passes the errors of its additions down to the next. Only the last level rounds, and the errors of that are at
// most 2⁻⁵² times `lost`. So if `lost` is 0, the residual is exact. `rounded` gets the residual as one double.
//
// A vector's lanes are rows, each of which takes its terms from left to right. Skipping terms that are 0 can only
// change the sign of a zero.

#include "linalg/contiguous.cl"

#define IN_BAND(array) ((GLOBAL double*)((array).at + system * (array).system + band * (array).band) + lane)

// Adds x to a sum, and returns the exact error of that addition, by Knuth's method.
FULL_WIDTH FUNCTION doubleM AddWithError(doubleM* sum, doubleM x) {
  const doubleM before = *sum, after = before + x, from_x = after - before;
  *sum = after;
  return (before - (after - from_x)) + (x - from_x);
}

FUNCTION bool IsZeroColumn(GLOBAL const double* column) {
  bool is_zero = true;
  FOR_UNROLLED(int r = 0; r < BAND_ROWS; r++) is_zero &= column[r] == 0;
  return is_zero;
}

// Updates the M rows that start at `lane` of a band, whose elements are 0 outside columns `first` to `end`.
FULL_WIDTH FUNCTION void Update(const Arguments* args, Index system, Index band, int lane, int first, int end,
                                doubleM* sums, const int levels) {
  GLOBAL const double* matrix = (GLOBAL const double*)(args->packed.at + band * args->packed.band) + lane;
  GLOBAL const double* correction = (GLOBAL const double*)(args->correction.at + system * args->correction.system);
  doubleM lost = 0;
  for (int level = 0; level < levels; level++) sums[level] = LOAD(IN_BAND(args->before) + level * BAND_ROWS);
  FOR_ROLLED(Index p = first; p < end; p++) {
    if (!(BITS_OF_DOUBLE(correction[p]) & 0x7fffffffffffffff)) continue;
    const doubleM element = LOAD(matrix + p * BAND_ROWS), factor = -correction[p];
    const doubleM product = MultiplyDoubles(element, factor);
    doubleM low = AddProduct(-product, element, factor), high = AddWithError(sums, product);
    for (int level = 1; level < levels - 1; level++)
      high = AddWithError(sums + level, high), low = AddWithError(sums + level, low);
    const doubleM rest = high + low, last = sums[levels - 1] += rest;
    lost += rest != 0 ? MAGNITUDE(last) + MAGNITUDE(rest) : (doubleM)0;
  }
  // The upper levels have cancelled. Each sweep moves what is left of the residual up, and loses nothing.
  for (int sweep = 0; sweep < levels; sweep++)
    for (int level = levels - 1; level > 0; level--) sums[level] = AddWithError(sums + level - 1, sums[level]);
  for (int level = 0; level < levels; level++) STORE(IN_BAND(args->after) + level * BAND_ROWS, sums[level]);
  STORE(IN_BAND(args->rounded), sums[0]);
  STORE(IN_BAND(args->lost), lost);
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(band, args->bands) {
    GLOBAL const double* matrix = (GLOBAL const double*)(args->packed.at + band * args->packed.band);
    int first = 0, end = args->terms;
    while (first < end && IsZeroColumn(matrix + (Index)first * BAND_ROWS)) first++;
    while (first < end && IsZeroColumn(matrix + (Index)(end - 1) * BAND_ROWS)) end--;
    FOR_ROLLED(int system = 0; system < args->systems; system++)
      FOR_ROLLED(int lane = 0; lane < BAND_ROWS; lane += M) {
        doubleM in_registers[FEWEST_LEVELS], in_memory[MOST_LEVELS];
        if (args->levels == FEWEST_LEVELS) Update(args, system, band, lane, first, end, in_registers, FEWEST_LEVELS);
        else Update(args, system, band, lane, first, end, in_memory, args->levels);
      }
  }
}

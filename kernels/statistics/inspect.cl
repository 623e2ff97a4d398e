// Looks over the rows for what the sums of cov and corr cannot tell: whether the weights are valid, if OF_WEIGHTS is
// set, or else whether each column varies.
//
// Each work-item takes one column over one segment of the rows. `findings` has a double for each column, which starts
// as 0. It ends as NaN if any segment finds NaN, and otherwise as whatever else a segment finds.

#include "statistics/numbers.cl"

#if OF_WEIGHTS

// Returns NaN if a weight is NaN or +Inf, or else -1 if a weight is negative, or else 0.
FUNCTION double Inspect(const Arguments* args, int first, int end, int j) {
  const Row weights = MakeRow(args->weights.at, args->weights.row, args->weights.type);
  bool has_negative = false, has_nan = false;
  for (int p = first; p < end; p++) {
    const double weight = ElementOf(weights, p);
    has_negative |= weight < 0, has_nan |= !(weight < INFINITE);
  }
  return has_nan ? NOT_A_NUMBER : has_negative ? -1.0 : 0.0;
}

#else

// Returns 0 if the rows that count all hold one value, which is the mean but for rounding, and otherwise 1. Unless it
// skips NaN, it returns NaN if such a row holds NaN or Inf. An ordinary column is settled by its first row.
FUNCTION double Inspect(const Arguments* args, int first, int end, int j) {
  const Row column = MakeRow(AT(args->data, 0, j), args->data.row, args->data.type);
  const Row weights = MakeRow(args->weights.at, args->weights.row, args->weights.type);
  const double mean = *(GLOBAL const double*)AT(args->mean, 0, j);
  const double tolerance = ABS(mean) > 0x1p-200 ? MultiplyDoubles(0x1p-36, ABS(mean)) : 0.0;
  const bool has_mean = mean - mean == 0;
  double earlier = NOT_A_NUMBER;
  for (int p = first; p < end; p++) {
    const double x = ElementOf(column, p);
    if (x == earlier || (args->skips_nan && x != x) || (weights.type != ABSENT && ElementOf(weights, p) == 0)) continue;
    if (has_mean ? earlier == earlier || ABS(x - mean) > tolerance : args->skips_nan) return 1;
    if (x - x != 0) return NOT_A_NUMBER;
    earlier = x;
  }
  return !has_mean && earlier == earlier;
}

#endif

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(index, (Index)CEIL_DIV(args->rows, SEGMENT_ROWS) * args->columns) {
    const int first = (unsigned)index / args->columns * SEGMENT_ROWS, j = (unsigned)index % args->columns;
    const double found = Inspect(args, first, MIN(first + SEGMENT_ROWS, args->rows), j);
    // All the set bits of 1, -1 and NaN are in a double's upper word, and NaN stays NaN when more are set. So an
    // atomic OR of that word joins the findings in any order.
    GLOBAL unsigned* upper_word = (GLOBAL unsigned*)AT(args->findings, 0, j) + 1;
    if (found != 0) ATOMIC_OR(upper_word, (unsigned)(BITS_OF_DOUBLE(found) >> 32));
  }
}

// Prepares the lower triangle for the reduction: scales it by the power of two that brings its largest element near 1,
// and fills in the upper halves of the LANES x LANES blocks on its diagonal.
//
// A matrix with NaN or Inf becomes zero, and its scale NaN. So no later kernel meets either, and every eigenvalue is NaN.

#include "linalg/eigh/workspace.cl"

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const int n = args->order;
  FOR_MY_SHARE(only, 1) {
    Index largest = 0;  // The bits of magnitudes are in the order of their values.
    for (int i = 0; i < n; i++)
      for (int j = 0; j <= i; j++) largest = MAX(largest, BITS_OF_DOUBLE(MAGNITUDE(ROW(args->matrix, i)[j])));
    const bool is_finite = largest >> 52 != 2047;
    const Index biased_exponent = MIN(MAX(largest >> 52, 1), 2045);  // The power and its inverse are both normal.
    const double factor = DOUBLE_FROM_BITS((2046 - biased_exponent) << 52);
    for (int i = 0; i < n; i++) {
      GLOBAL double* row = ROW(args->matrix, i);
      for (int j = 0; j <= i; j++) row[j] = is_finite ? row[j] * factor : 0;
      for (int j = i - i % LANES; j < i; j++) ROW(args->matrix, j)[i] = row[j];
    }
    *DOUBLES(SCALE) = is_finite ? DOUBLE_FROM_BITS(biased_exponent << 52) : NOT_A_NUMBER;
    *INTEGERS(ROWS_LEFT) = n;
  }
}

// Finds the binary exponents that equilibrate a float64 matrix. `of_rows` gets each row's largest exponent, which is
// 1024 if it holds NaN or Inf. For each strip of STRIP_ROWS rows, `of_columns` gets each column's largest exponent
// after the rows' have been subtracted. Working on exponents keeps an element that scaling its row would underflow.

#include "linalg/contiguous.cl"

#define EXPONENT_FIELD(x) ((int)(BITS_OF_DOUBLE(x) >> 52) & 2047)

FUNCTION int ExponentOf(double x) {
  const int field = EXPONENT_FIELD(x), raised = EXPONENT_FIELD(x * 0x1p64);
  return field ? field - 1023 : raised ? raised - 1023 - 64 : EXPONENT_OF_ZERO;
}

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(strip, args->strips) {
    GLOBAL int* of_columns = (GLOBAL int*)(args->of_columns.at + strip * args->of_columns.strip);
    for (int j = 0; j < args->columns; j++) of_columns[j] = EXPONENT_OF_ZERO;
    for (int i = strip * STRIP_ROWS; i < MIN((strip + 1) * STRIP_ROWS, args->rows); i++) {
      GLOBAL const double* row = DOUBLES_IN_ROW(args->matrix, i);
      Index largest = 1;  // Magnitudes are ordered as their bits are. A row of zeros counts as the least subnormal.
      for (int j = 0; j < args->columns; j++) {
        const Index size = BITS_OF_DOUBLE(row[j]) & 0x7fffffffffffffff;
        largest = MAX(size, largest);
      }
      const int of_row = ((GLOBAL int*)args->of_rows.at)[i] = ExponentOf(DOUBLE_FROM_BITS(largest));
      for (int j = 0; j < args->columns; j++) {
        const int exponent = ExponentOf(row[j]) - of_row;
        of_columns[j] = MAX(exponent, of_columns[j]);
      }
    }
  }
}

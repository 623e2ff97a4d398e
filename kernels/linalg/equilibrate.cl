// Multiplies element (i, j) of a float64 matrix by 2^(MATRIX_EXPONENT - of_rows[i] - of_columns[j]), and writes the
// result twice: to `scaled`, which is then factorised, and to `packed`, from which residuals are computed. A band has
// BAND_ROWS rows, and is laid out as [column][row]. Rows past the last are zeros. `order` gets 0, 1, 2 and so on.

#include "linalg/contiguous.cl"

FUNCTION double TwoToThe(int exponent) { return DOUBLE_FROM_BITS((Index)(exponent + 1023) << 52); }

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  GLOBAL const int* of_columns = (GLOBAL const int*)args->of_columns.at;
  FOR_MY_SHARE(band, args->bands) {
    const int top = band * BAND_ROWS, count = MIN(BAND_ROWS, args->rows - top);
    for (int i = top; i < top + count; i++) {
      GLOBAL const double* row = DOUBLES_IN_ROW(args->matrix, i);
      GLOBAL double* scaled = DOUBLES_IN_ROW(args->scaled, i);
      const int for_row = MATRIX_EXPONENT - ((GLOBAL const int*)args->of_rows.at)[i];
      for (int j = 0; j < args->columns; j++) {
        const int shift = for_row - of_columns[j], first = MIN(shift, 1000);  // One factor might not be finite.
        scaled[j] = row[j] * TwoToThe(first) * TwoToThe(MIN(shift - first, 1000));
      }
      ((GLOBAL int*)args->order.at)[i] = i;
    }
    GLOBAL double* packed = (GLOBAL double*)(args->packed.at + band * args->packed.band);
    for (int j = 0; j < args->columns; j++)
      FOR_UNROLLED(int r = 0; r < BAND_ROWS; r++)
        packed[(Index)j * BAND_ROWS + r] = r < count ? DOUBLES_IN_ROW(args->scaled, top + r)[j] : 0;
  }
}

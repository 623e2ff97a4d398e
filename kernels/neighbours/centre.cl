// Finds a centre to subtract from the data, from a sample of its rows. A column's centre is the sample's median if most
// of the sample lies close to that, and otherwise 0. Distances then lose no digits to a large offset, and data near the
// origin stays as it is.

#include "common/elementwise.cl"

FUNCTION void Visit(const Arguments* args, int i, int j) {
  const Row column = MakeRow(AT(args->data, 0, j), args->data.sample, args->data.type);
  double sample[CENTRE_ROWS], median = 0;
  FOR_UNROLLED(int p = 0; p < CENTRE_ROWS; p++) sample[p] = ElementOf(column, p);
  FOR_UNROLLED(int p = 0; p < CENTRE_ROWS; p++) {
    int below = 0, not_above = 0;
    FOR_UNROLLED(int q = 0; q < CENTRE_ROWS; q++) below += sample[q] < sample[p], not_above += sample[q] <= sample[p];
    if (below <= CENTRE_ROWS / 2 && CENTRE_ROWS / 2 < not_above) median = sample[p];
  }
  int close = 0;
  FOR_UNROLLED(int p = 0; p < CENTRE_ROWS; p++) close += 64 * ABS(sample[p] - median) < ABS(median);
  WriteNumber(AT(args->centre, i, j), args->centre.type, 3 * close >= 2 * CENTRE_ROWS ? median : 0);
}

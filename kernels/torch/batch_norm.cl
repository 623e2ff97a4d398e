// Writes out = (x - mean) * (weight / sqrt(variance + epsilon)) + bias. The weight and the bias may be left out.
//
// Channels are the rows, or with BY_ELEMENT, the elements of a row. A work-item takes RUN elements, which lie SPREAD
// apart, of one row, or with BY_ELEMENT, of ROWS rows. Either way it uses each scale many times.

#include "torch/lanes.cl"

#define ROW_OF(array, i) \
  MakeRow(args->array.at + image * args->array.image + (i) * args->array.row, args->array.element, FLOAT32)

// Declares the coefficients of M elements, from number j on.
#define COEFFICIENTS(j)                                                                                   \
  const doubleM mean = Load(ROW_OF(mean, row), j, end, 0);                                                \
  const doubleM weight = args->weight.type == ABSENT ? ALL(1.) : Load(ROW_OF(weight, row), j, end, 0);    \
  const doubleM scale = weight / SQUARE_ROOT(ADD(Load(ROW_OF(variance, row), j, end, 1), args->epsilon)); \
  const doubleM bias = args->bias.type == ABSENT ? ALL(0.) : Load(ROW_OF(bias, row), j, end, 0)

#define NORMALISE(i, j)                                                                         \
  Save(args->out.at + image * args->out.image + (i) * args->out.row, args->out.element, j, end, \
       ADD(MUL(SUB(Load(ROW_OF(x, i), j, end, 0), mean), scale), bias))

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const int together = BY_ELEMENT ? ROWS : 1;
  const unsigned runs = CEIL_DIV(args->elements, RUN * SPREAD) * SPREAD, bands = CEIL_DIV(args->rows, together);
  FOR_MY_SHARE(index, (Index)args->images * bands * runs) {
    const unsigned band = index / runs, run = index - (Index)band * runs, image = band / bands;
    const int row = band % bands * together, first = run / SPREAD * (RUN * SPREAD) + run % SPREAD;
    const int end = MIN(first + RUN * SPREAD, args->elements);
    if (BY_ELEMENT) {
      FOR_ROLLED(int j = first; j < end; j += SPREAD * M) {
        COEFFICIENTS(j);
        FOR_ROLLED(int i = row; i < MIN(row + ROWS, args->rows); i++) NORMALISE(i, j);
      }
    } else if (first < end) {
      COEFFICIENTS(first);
      FOR_ROLLED(int j = first; j < end; j += SPREAD * M) NORMALISE(row, j);
    }
  }
}

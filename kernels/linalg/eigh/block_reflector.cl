// Writes the product of the reflectors in the rows from `first` to `end` as I - Y' V, which is its WY form.
//
// Row i of Y is tau[i] (v[i] - the sum over l < i of (v[i] . v[l]) y[l]). Those inner products are in `matrix`, and Y
// goes to `vectors`, both from row 0 on.

#include "linalg/eigh/workspace.cl"

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(strip, CEIL_DIV(args->end, LANES)) {
    const Index j = strip * LANES;
    for (int i = 0; i < args->end - args->first; i++) {
      Lanes y;
      FOR_EACH_VECTOR(v) y.vector[v] = VECTOR_AT(ROW(args->reflectors, args->first + i) + j + v * M);
      for (int l = 0; l < i; l++)
        FOR_EACH_VECTOR(v) y.vector[v] -= ROW(args->matrix, i)[l] * VECTOR_AT(ROW(args->vectors, l) + j + v * M);
      FOR_EACH_VECTOR(v) VECTOR_AT(ROW(args->vectors, i) + j + v * M) = DOUBLES(TAU)[args->first + i] * y.vector[v];
    }
  }
}

// Replaces the lower triangle of a float64 block of up to SIDE rows by its Cholesky factor, on one core of a CPU. A
// pivot that is not positive leaves 0 or NaN on the diagonal, where the host finds it.

#include "common/arrays.cl"

#define ELEMENT(i, j) (*(GLOBAL double*)AT(args->block, i, j))

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
#if NATIVE
  WORKER_ARRAY(doubleM, columns, SIDE * SIDE / M);
#else
  doubleM columns[SIDE * SIDE / M];
#endif
  const int size = args->rows, vectors = CEIL_DIV(size, M);
  FOR_MY_SHARE(only, 1)
    for (int j = 0; j < size; j++) {
      doubleM* column = columns + j * (SIDE / M);
      for (int i = j / M * M; i < vectors * M; i++) ((double*)column)[i] = i >= j && i < size ? ELEMENT(i, j) : 0;
      for (int p = 0; p < j; p++) {
        const doubleM* earlier = columns + p * (SIDE / M);
        const doubleM factor = -((const double*)earlier)[j];
        FOR_ROLLED(int v = j / M; v < vectors; v++) column[v] = AddProduct(column[v], earlier[v], factor);
      }
      const double root = sqrt(((double*)column)[j]);
      FOR_ROLLED(int v = j / M; v < vectors; v++) column[v] /= root;
      ELEMENT(j, j) = root;
      for (int i = j + 1; i < size; i++) ELEMENT(i, j) = ((double*)column)[i];
    }
}

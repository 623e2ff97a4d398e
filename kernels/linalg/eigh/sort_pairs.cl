// Puts the eigenpairs in ascending order. The eigenvalues get their scale back, and go to the table's SORTED_VALUES. The
// eigenvectors go from the rows of `vectors` to those of `matrix`, each with its first largest element made positive.

#include "linalg/eigh/workspace.cl"

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const int n = args->order;
  GLOBAL const double* values = DOUBLES(VALUES);
  FOR_MY_SHARE(i, n) {
    int rank = 0;
    for (int j = 0; j < i; j++) rank += values[j] <= values[i];
    for (int j = (int)i + 1; j < n; j++) rank += values[j] < values[i];
    DOUBLES(SORTED_VALUES)[rank] = values[i] * *DOUBLES(SCALE) + 0.0;  // Adding zero turns -0 into +0.

    GLOBAL const double* vector = ROW(args->vectors, i);
    Index largest = 0;  // Compilers vectorise a maximum of integers, and not one of doubles.
    for (int j = 0; j < n; j++) largest = MAX(largest, BITS_OF_DOUBLE(MAGNITUDE(vector[j])));
    int at = 0;
    while (BITS_OF_DOUBLE(MAGNITUDE(vector[at])) != largest) at++;
    const double sign = vector[at] < 0 ? -1 : 1;
    for (int j = 0; j < n; j++) ROW(args->matrix, rank)[j] = sign * vector[j] + 0.0;
  }
}

// Writes the inner products of the reflectors in the rows from `first` to `end` to the strict lower triangle of `matrix`.
//
// A matrix product would sum each from left to right. Where most elements of the input are equal, so are the terms, and
// their rounding errors would then add up to a loss of orthogonality several times that of a sum in lanes.

#include "linalg/eigh/workspace.cl"

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(i, args->end - args->first) {
    GLOBAL const double* v = ROW(args->reflectors, args->first + i);
    for (int l = 0; l < i; l++) {
      const int length = CEIL_DIV(args->first + l, LANES) * LANES;  // Zeros follow the shorter reflector's end.
      ROW(args->matrix, i)[l] = Dot(v, ROW(args->reflectors, args->first + l), length);
    }
  }
}
